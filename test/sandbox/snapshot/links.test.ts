import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../../support/confined.js";
import { read, SNAPSHOT } from "./support.js";

/** `inside` and `twin` are one file, and so are `shared` and `../store`. */
async function linkedProject() {
  const world = createConfinedWorld();
  await world.outside(
    "echo one > inside; ln inside twin; echo one > ../store; chmod 444 ../store; ln ../store shared",
  );
  return world;
}

test("a write through a hard link is undone under every name, and the names stay linked", async () => {
  const world = await linkedProject();
  const state = "stat -c '%n %i %h %a' * ../store; cat * ../store; ls -A";
  const before = await world.outside(state);
  await world.sh(
    "echo two >> inside; chmod 755 shared; echo two > shared; chmod 555 shared; ln shared third",
    SNAPSHOT,
  );
  expect(read(world, "../store")).toBe("two\n");
  expect((await world.lorica(["undo", "inside"])).stdout).toContain("restored inside, twin");
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside(state)).toBe(before);
});

test.each([
  ["removed", "rm inside shared"],
  ["replaced", "sed -i s/two/three/ inside shared"],
  ["renamed", "mv inside a; mv shared b"],
])(
  "if the run then %s its name, a name inside is restored, and one outside is pointed out",
  async (_, then) => {
    const world = await linkedProject();
    await world.sh(`chmod 644 shared; echo two > inside; echo two > shared; ${then}`, SNAPSHOT);
    const { code, stdout } = await world.lorica(["undo"]);
    expect([code, await world.outside("grep . *")]).toEqual([1, "inside:one\nshared:one\ntwin:one\n"]);
    expect(stdout.match(/left .*/g)).toEqual([
      expect.stringMatching(/shared \(the run wrote to it through a hard link/),
    ]);
    expect(stdout).toContain(`-xdev -inum ${statSync(join(world.userHome, "store")).ino}`);
  },
);

test("removing or replacing a link harms no other name, so undo has nothing to point out", async () => {
  const world = await linkedProject();
  await world.sh("rm -f shared; echo two > shared; sed -i s/one/two/ inside", SNAPSHOT);
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside("cat * ../store")).toBe("one\n".repeat(4));
});

test("a link that the user made after the run keeps the run's version", async () => {
  const world = await linkedProject();
  await world.sh("echo two > inside", SNAPSHOT);
  await world.outside("ln inside ../backup");
  await world.lorica(["undo"]);
  expect(await world.outside("cat inside twin ../backup")).toBe("one\none\ntwo\n");
});
