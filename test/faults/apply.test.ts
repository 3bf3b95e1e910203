// `apply`, or the `undo` of one, is killed or finds the disk full at one of its writes. Nothing may be lost, the
// repository must stay valid, and the user can then go on in either direction.
import { expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld } from "../support/confined.js";
import { type FaultKind, type StrikeScene, strikeWrites } from "./strike.js";
import { timeoutOf } from "./support.js";

const PROJECT = `git init -q --template=; mkdir -p gone/deep to-file; seq 20 > both; seq 100 120 > moved; ln -s mode link
  for name in gone/deep/a to-file/b to-folder mode mine; do echo $name > $name; done; git add .; git commit -qm first`;
const AGENT = `sed -i 1s/.*/agent/ both; git mv moved renamed; git commit -qam agent; echo staged > staged; git add staged
  rm -r gone to-file to-folder; echo file > to-file; mkdir -p to-folder/new; echo new > to-folder/new/c; ln -sf mine link; chmod 600 mode`;
const USER = `sed -i '$s/.*/user/' both; git commit -qam user; echo unsaved | tee -a moved > mine`;

const FILES = `find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort`;
/** The ids of the draft and of commits vary, so the history is compared by its messages and trees. */
const STATE = `${FILES}; { git log --format='%s %T' | sort; git reflog --format=%gs; } | sed 's/draft [0-9a-f]*//'; git ls-files --stage
  find .git -name '.lorica-*' -o -name '*.lock'`;
/** What is true at every moment: git can read everything, and these files are whole. */
const WHOLE = `git fsck --no-dangling; git --no-optional-locks status > /dev/null; git merge-base --is-ancestor $(git rev-parse :/^user) HEAD
  tail -n 1 both; cat mine mode`;

type Command = "apply" | "undo";
type Place = "the project" | "Lorica's home";

/** The state after an apply that nothing disturbs. */
let applied: string | undefined;

async function createDraft(): Promise<ConfinedWorld> {
  const world = createConfinedWorld();
  await world.outside(PROJECT);
  expect(await world.run(["sh", "-ec", AGENT], { flags: ["--draft"] })).toMatchObject({ code: 0 });
  await world.outside(USER);
  return world;
}

async function apply(world: ConfinedWorld): Promise<string> {
  const result = await world.lorica(["apply"]);
  expect(result.code, result.stdout + result.stderr).toBe(0);
  return world.outside(STATE);
}

async function applyUndisturbed(): Promise<string> {
  const world = await createDraft();
  const state = await apply(world);
  const landed =
    "sed -n '1p;$p' both; tail -n 1 renamed; git log -1 --format=%p | wc -w; git diff --cached --name-only";
  expect(await world.outside(landed)).toBe("agent\nuser\nunsaved\n2\nstaged\n");
  return state;
}

async function prepare(struck: Command, place: Place, next: Command): Promise<StrikeScene> {
  applied ??= await applyUndisturbed();
  const world = await createDraft();
  const before = await world.outside(STATE);
  if (struck === "undo") await apply(world);
  return {
    world,
    command: [struck],
    under: place === "the project" ? world.userHome : world.home,
    async check({ code }) {
      expect(await world.outside(WHOLE)).toBe("user\nunsaved\nmode\n");
      if (code === 0) expect(await world.outside(STATE)).toBe(struck === "apply" ? applied : before);
      if (next === "undo") {
        const { code, stdout, stderr } = await world.lorica(["undo"]);
        if (!stderr.includes("nothing to undo")) expect(code, stdout + stderr).toBe(0);
        expect(await world.outside(STATE)).toBe(before);
      }
      expect(await apply(world)).toBe(applied);
      expect((await world.lorica(["verify"])).code).toBe(0);
    },
  };
}

test.each<[Command, FaultKind, Place, Command, number]>([
  ["apply", "kill", "the project", "apply", 2],
  ["apply", "kill", "the project", "undo", 2],
  ["apply", "full", "the project", "apply", 1],
  ["apply", "full", "the project", "undo", 1],
  ["apply", "kill", "Lorica's home", "apply", 1],
  ["apply", "full", "Lorica's home", "undo", 1],
  ["undo", "kill", "the project", "undo", 1],
  ["undo", "kill", "the project", "apply", 1],
  ["undo", "full", "the project", "undo", 1],
  ["undo", "kill", "Lorica's home", "undo", 1],
  ["undo", "full", "Lorica's home", "apply", 1],
])(
  "%s outlives the fault %s at a write to %s, and %s follows",
  timeoutOf(120_000),
  (struck, kind, place, next, sampled) =>
    strikeWrites(`${struck} in ${place}, then ${next}`, kind, sampled, () => prepare(struck, place, next)),
);
