// The agent and the user make random edits, and `apply` is compared with a real `git merge` of the two sides.
// `LORICA_MERGE_RUNS` and `LORICA_MERGE_SEED` give a longer campaign with other cases.
import fc from "fast-check";
import { expect, test } from "vitest";
import { toText } from "../../../src/sandbox/workspace/raw-paths.js";
import type { ApplyResult } from "../../../src/warden/drafts/apply-result.js";
import { type ConfinedWorld, createConfinedWorld } from "../../support/confined.js";
import { type Driver, driveCli, driveLibrary, findDraft } from "./drivers.js";
import { type Checkout, type Merge, Oracle, readExactly, readFiles, runScript } from "./oracle.js";
import { differences, Editor, type Files, history, linesOf, type Work, work } from "./random-edits.js";

const SEED = Number(process.env.LORICA_MERGE_SEED ?? 1);
const RUNS = Number(process.env.LORICA_MERGE_RUNS) || undefined;

const round = fc.record({ agent: work, user: work });
const scenario = fc.record({
  history,
  first: round,
  second: round,
  picks: fc.array(fc.nat(59), { minLength: 1, maxLength: 3 }),
});
type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;

/** The three sides of one merge, and what git makes of their files and of their commits. */
interface Sides {
  readonly base: Checkout;
  readonly user: Checkout;
  readonly agent: Checkout;
  readonly files: Merge;
  readonly commits: Merge;
}

/** A project with a draft. */
class Scene {
  readonly oracle: Oracle;
  readonly #editor = new Editor();
  #base: Checkout;

  constructor(
    readonly world: ConfinedWorld,
    readonly driver: Driver,
    history: Work,
  ) {
    const init =
      "find . -mindepth 1 -delete; git init -q --template=; mkdir .git/info; echo '*.log' > .git/info/exclude";
    this.shell(`${init}\n${this.#editor.script(new Map(), history)}`);
    this.oracle = new Oracle(world);
    this.#base = this.read();
  }

  /** Lets the agent work in the draft, which must not change the project, and then the user in the project. */
  async play(round: { agent: Work; user: Work }): Promise<Sides> {
    const { world, oracle } = this;
    const base = this.#base;
    const before = this.readExactly();
    await this.driver.run(this.#editor.script(base.files, round.agent));
    expect(this.readExactly()).toEqual(before);
    const agent = oracle.read(findDraft(world)?.copyOf(world.workspace) ?? "");
    this.shell(this.#editor.script(readFiles(world.workspace), round.user));
    const user = this.read();
    this.#base = agent;
    const files = oracle.mergeTrees(base.working, user.working, agent.working);
    return { base, user, agent, files, commits: oracle.merge(user.commit, agent.commit) };
  }

  /** Undoes every apply so far. */
  async undoAll(): Promise<void> {
    for (let left = findDraft(this.world)?.state.landings.length ?? 0; left > 0; left--)
      await this.driver.undo();
  }

  shell(script: string): string {
    return runScript(this.world, this.world.workspace, script);
  }

  read(): Checkout {
    return this.oracle.read(this.world.workspace);
  }

  readExactly(): ReturnType<typeof readExactly> {
    return readExactly(this.world.workspace);
  }

  /** The paths of an apply's conflicts, among those that any side has. */
  conflictsOf({ conflicts }: ApplyResult, { base, user, agent }: Sides): string[] {
    const paths = new Set([base, user, agent].flatMap(({ files }) => [...files.keys()]));
    return [...paths].filter((path) =>
      conflicts.some((each) => each.path === toText(`${this.world.workspace}/${path}`)),
    );
  }
}

const isClean = ({ files, commits }: Sides): boolean => !files.unmerged && !commits.unmerged;
const withoutCommit = ({ commit: _, ...trees }: Checkout) => trees;

/** Applies the whole draft, and compares the result with git's. */
async function applyLikeGit(scene: Scene, sides: Sides): Promise<ApplyResult> {
  const { user, agent, files, commits } = sides;
  const before = scene.readExactly();
  const result = await scene.driver.apply();
  const after = scene.read();
  expect(result.left).toEqual([]);
  expect(result.conflicts.length === 0, `git's verdict, against ${JSON.stringify(result.conflicts)}`).toBe(
    isClean(sides),
  );
  scene.shell("git fsck --strict --no-dangling");
  if (result.blocked) {
    expect(agent.commit, "only commits can hold back everything").not.toBe(sides.base.commit);
    expect(scene.readExactly()).toEqual(before);
    return result;
  }

  expect(commits.unmerged).toBeUndefined();
  expect(scene.oracle.list(after.committed), "the commit").toEqual(commits.files);
  scene.shell(
    `git merge-base --is-ancestor ${user.commit} HEAD; git merge-base --is-ancestor ${agent.commit} HEAD`,
  );
  expectRightIndex(scene, sides, after);
  if (!files.unmerged) {
    expect(after.files, "the files").toEqual(files.files);
    expect(scene.shell("find . -mindepth 1 -name .git -prune -o -type d -empty -print")).toBe("");
    return result;
  }

  const conflicts = scene.conflictsOf(result, sides);
  const written = differences(user.files, after.files);
  const unlikeGit = differences(files.files, after.files);
  expect(
    written.filter(
      (path) => [...conflicts, ...(files.unmerged ?? [])].includes(path) && user.files.has(path),
    ),
    "written conflicts",
  ).toEqual([]);
  expect(
    written.filter((path) => unlikeGit.includes(path)),
    "written, but not as git does",
  ).toEqual([]);
  const waiting = differences(sides.base.files, agent.files).filter((path) => unlikeGit.includes(path));
  expect(
    waiting.filter((path) => !conflicts.includes(path)),
    "neither landed nor reported",
  ).toEqual([]);
  expectNoLineLost(sides.base.files, user.files, agent.files, after.files);
  return result;
}

/** Every line that the user wrote is still there, and so is every older one that both sides kept. */
function expectNoLineLost(base: Files, user: Files, agent: Files, after: Files): void {
  const [old, drafts, kept] = [linesOf(base), linesOf(agent), linesOf(after)];
  // Of a file with two copies, each side may have removed another one.
  const isCopied = (line: string): boolean =>
    [...base.values()].filter(({ content }) => content.includes(line)).length > 1;
  const due = [...linesOf(user)].filter((line) => !old.has(line) || (drafts.has(line) && !isCopied(line)));
  expect(
    due.filter((line) => !kept.has(line)),
    "lost lines",
  ).toEqual([]);
}

function expectRightIndex({ oracle }: Scene, sides: Sides, after: Checkout): void {
  const { base, user, agent } = sides;
  const staged = oracle.list(after.staged);
  if ([base, user, agent].every((side) => side.staged === side.committed))
    expect(staged, "nothing is staged").toEqual(sides.commits.files);
  const merged = oracle.mergeTrees(base.staged, user.staged, agent.staged);
  if (isClean(sides) && !merged.unmerged) expect(staged, "the index").toEqual(merged.files);

  const [old, users, drafts] = [
    oracle.list(base.staged),
    oracle.list(user.staged),
    oracle.list(agent.staged),
  ];
  const known = new Set([users, drafts, sides.commits.files].flatMap((files) => [...linesOf(files)]));
  expect(
    [...linesOf(staged)].filter((line) => !known.has(line)),
    "staged by neither side",
  ).toEqual([]);
  expectNoLineLost(old, users, drafts, staged);
}

type Property = (scene: Scene, scenario: Scenario) => Promise<void>;

const mergesAndUndoes: Property = async (scene, { first }) => {
  const sides = await scene.play(first);
  const before = scene.readExactly();
  const { conflicts } = await applyLikeGit(scene, sides);
  const applied = withoutCommit(scene.read());
  await scene.undoAll();
  expect(scene.readExactly(), "after undo").toEqual(before);
  expect((await scene.driver.apply()).conflicts).toEqual(conflicts);
  expect(withoutCommit(scene.read()), "after the second apply").toEqual(applied);
  if (conflicts.length === 0) return;
  await scene.driver.apply();
  expect(withoutCommit(scene.read()), "a conflict does not land by being applied again").toEqual(applied);
};

const landsInParts: Property = async (scene, { first, picks }) => {
  const sides = await scene.play(first);
  const { base, user, agent } = sides;
  const changed = differences(base.files, agent.files);
  if (changed.length === 0) return;
  const paths = picks.map((pick) => {
    const path = changed[pick % changed.length] as string;
    return pick % 4 === 0 ? path.replace(/\/[^/]*$/, "") : path;
  });
  const part = await scene.driver.apply({ paths });
  const between = scene.read();
  expect(between).toMatchObject({ commit: user.commit, staged: user.staged });
  if (!isClean(sides)) return expectNoLineLost(base.files, user.files, new Map(), between.files);
  expect(part.conflicts).toEqual([]);
  expect(differences(between.files, sides.files.files).filter((path) => paths.includes(path))).toEqual([]);
  await applyLikeGit(scene, sides);
};

const continues: Property = async (scene, { first, second }) => {
  await scene.play(first);
  if ((await scene.driver.apply()).conflicts.length === 0)
    await applyLikeGit(scene, await scene.play(second));
};

const forces: Property = async (scene, { first }) => {
  const sides = await scene.play(first);
  const { base, user, agent } = sides;
  const before = scene.readExactly();
  const conflicts = scene.conflictsOf(await scene.driver.apply(), sides);
  await scene.undoAll();
  const forced = await scene.driver.apply({ force: true });
  const after = scene.read();
  // Only a folder with other files of the user's is never replaced.
  if (!forced.conflicts.some(({ reason }) => reason.includes("a folder there")))
    expect(forced.conflicts).toEqual([]);
  if (isClean(sides)) expect(after.files).toEqual(sides.files.files);
  if (forced.conflicts.length === 0) {
    const contested = differences(base.files, agent.files).filter((path) => conflicts.includes(path));
    if (!sides.commits.unmerged)
      expect(differences(agent.files, after.files).filter((path) => contested.includes(path))).toEqual([]);
    scene.shell(`git merge-base --is-ancestor ${agent.commit} HEAD; git fsck --strict --no-dangling`);
    if (
      [base, user, agent].every((side) => side.working === side.committed && side.staged === side.committed)
    )
      expect(after, "nothing is left to commit").toMatchObject({
        working: after.committed,
        staged: after.committed,
      });
  }
  await scene.undoAll();
  expect(scene.readExactly(), "after undo").toEqual(before);
};

const branches: Property = async (scene, { first }) => {
  const { base, user, agent } = await scene.play(first);
  const changed = differences(base.files, agent.files);
  const inCommit = scene.oracle.list(base.committed);
  if (!differences(inCommit, agent.files).some((path) => changed.includes(path))) return;
  const before = scene.readExactly();
  await scene.driver.apply({ branch: "night" });
  expect(scene.read()).toEqual(user);
  scene.shell(`git merge-base --is-ancestor ${agent.commit} night; git fsck --strict --no-dangling`);
  scene.shell("git push -q ../../oracle night");
  // The branch need not have the work that the user had not committed when the draft was made.
  const usersOwn = differences(inCommit, base.files).filter((path) => !changed.includes(path));
  expect(
    differences(scene.oracle.list("night"), agent.files).filter((path) => !usersOwn.includes(path)),
  ).toEqual([]);
  await scene.undoAll();
  expect(scene.readExactly(), "after undo").toEqual(before);
};

const discards: Property = async (scene, { first }) => void (await scene.play(first));

test.for<[string, Property, (world: ConfinedWorld) => Driver, number]>([
  [
    "apply equals git's merge or reports the conflict, and undo reverts it",
    mergesAndUndoes,
    driveLibrary,
    12,
  ],
  ["applying some paths and then the rest equals applying everything", landsInParts, driveLibrary, 6],
  ["a continued draft lands only what is new", continues, driveLibrary, 6],
  ["--force takes the draft's version of each conflicting file", forces, driveLibrary, 6],
  ["--branch commits the draft's files, and leaves the user's alone", branches, driveLibrary, 4],
  ["discard leaves the project identical", discards, driveCli, 1],
  ["the CLI merges and undoes a sandboxed agent's work", mergesAndUndoes, driveCli, 1],
  ["the CLI continues a draft", continues, driveCli, 1],
])("%s", { timeout: RUNS ? 0 : 180_000 }, async ([name, property, drive, runs]) => {
  const world = createConfinedWorld();
  const driver = drive(world);
  const check = async (scenario: Scenario): Promise<void> => {
    const scene = new Scene(world, driver, scenario.history);
    try {
      await property(scene, scenario);
    } finally {
      const before = scene.readExactly();
      await driver.discard();
      expect([scene.readExactly(), findDraft(world)], "after discard").toEqual([before, undefined]);
    }
  };
  await fc.assert(fc.asyncProperty(scenario, check), {
    seed: SEED + name.length,
    numRuns: RUNS ?? runs,
    unbiased: true,
    endOnFailure: !RUNS, // Shrinking takes minutes.
  });
});
