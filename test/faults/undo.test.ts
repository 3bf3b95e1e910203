// `undo` is killed, or finds the disk full, at one of its writes. Nothing may be lost, and it must then finish.
import { expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";
import { type FaultKind, type StrikeScene, strikeWrites } from "./strike.js";
import { timeoutOf } from "./support.js";

const FILES = `mkdir -p docs/deep to-file locked; for name in docs/a docs/deep/b to-file/c locked/d to-folder mode mine; do echo $name > $name; done
  ln -s mode link; chmod 555 locked; seq 3000 > ../store; ln ../store shared; ln shared twin; chmod 444 shared`;
const RUN = `echo two > tracked.txt; git commit -qam second; git branch extra; rm -r docs to-file to-folder; echo file > to-file
  mkdir -p to-folder/new; echo new > to-folder/new/e; ln -sf mine link; chmod 600 mode; chmod 755 locked; echo changed > locked/d; chmod 500 locked
  chmod 644 shared; echo changed > shared; chmod 400 shared`;
const STATE = `find . ../store -path ./.git/objects -prune -o -printf '%p %y %m %l\\n' -type f -printf '%p %n\\n' -exec cksum {} + | LC_ALL=C sort`;
/** The files that are replaced atomically, and so are whole at every moment. */
const WHOLE = "cat tracked.txt locked/d mode; git fsck --no-dangling; git log -1 --format=%s";

async function prepare(writes: "the project" | "Lorica's home"): Promise<StrikeScene> {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(FILES);
  const withoutMine = async () => (await world.outside(STATE)).replace(/^.* \.\/mine\n/m, "");
  const before = await withoutMine();
  expect(await world.run(["sh", "-ec", RUN], { flags: ["--snapshot"] })).toMatchObject({ code: 0 });
  world.write("mine", "edited after the run\n");
  return {
    world,
    command: ["undo"],
    under: writes === "the project" ? world.userHome : world.home,
    async check({ code }) {
      expect(await world.outside(WHOLE)).toMatch(
        /^(?:one|two)\n(?:locked\/d|changed)\nmode\n(?:first|second)\n$/,
      );
      if (code === 0) expect((await withoutMine()).replace(/^.*-rewriting.*\n/gm, "")).toBe(before);
      const again = await world.lorica(["undo"]);
      expect(again, again.stdout + again.stderr).toMatchObject({ code: 0 });
      expect([await withoutMine(), await world.outside("cat mine")]).toEqual([
        before,
        "edited after the run\n",
      ]);
      expect((await world.lorica(["verify"])).code).toBe(0);
    },
  };
}

test.each<[FaultKind, Parameters<typeof prepare>[0], number]>([
  ["kill", "the project", 4],
  ["full", "the project", 4],
  ["kill", "Lorica's home", 1],
  ["full", "Lorica's home", 1],
])("undo outlives the fault %s at a write to %s", timeoutOf(120_000), (kind, writes, sampled) =>
  strikeWrites(`undo in ${writes}`, kind, sampled, () => prepare(writes)),
);
