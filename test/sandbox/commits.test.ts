import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMIT } from "../support/attested.js";
import { type ConfinedWorld, createConfinedWorld } from "../support/confined.js";

const LONG_AGO = "export GIT_AUTHOR_DATE='2020-01-01T00:00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00:00Z';";

/** The subjects of the commits that the last run recorded, and how many it was unsure of. */
async function recorded(world: ConfinedWorld, cwd = world.workspace) {
  const records = (await world.decoded("--run", "last")).filter(({ kind }) => kind === "run/commits");
  const commits = records.flatMap((record) => record.commits);
  const ids = commits.map(({ id }) => id).join(" ");
  const lines = ids && (await world.outside(`git log --no-walk=unsorted --format='%T %s' ${ids}`, { cwd }));
  const shown = lines.match(/.+/g) ?? [];
  expect(shown.map((line) => line.split(" ")[0])).toEqual(commits.map(({ tree }) => tree));
  return {
    subjects: shown.map((line) => line.replace(/^\w+ /, "")),
    uncertain: records.at(-1)?.uncertain ?? 0,
  };
}

async function inRun(world: ConfinedWorld, script: string): Promise<void> {
  const result = await world.sh(`${COMMIT} ${script}`);
  expect(result, result.stderr).toMatchObject({ code: 0 });
}

test("a run's commits are sealed before its end, without their messages", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await inRun(
    world,
    "c a; git commit -q --allow-empty -m private-words; git revert --no-edit HEAD~; git gc -q",
  );
  expect(await recorded(world)).toEqual({ subjects: ["a", "private-words", 'Revert "a"'], uncertain: 0 });
  expect((await world.decoded()).slice(-2).map(({ kind }) => kind)).toEqual(["run/commits", "run/close"]);
  expect(JSON.stringify(await world.records())).not.toContain("private-words");
  expect((await world.lorica(["log", "--run", "last"])).stdout).toMatch(/committed +3 commits: \w{12}, /);
});

test("a run that makes no commit has no such record", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await inRun(world, "echo new > new; git add new; git stash -q; git checkout -qb other");
  expect((await world.decoded()).map(({ kind }) => kind)).not.toContain("run/commits");
});

test("amending, rewording, rebasing and merging its own commits keeps them the run's", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await inRun(
    world,
    `git checkout -qb side; c draft; git commit -q --amend -m amended; c second
     git checkout -q main; c base; git rebase -q main side
     GIT_SEQUENCE_EDITOR='sed -i 2s/pick/reword/' GIT_EDITOR='sed -i 1s/.*/reworded/' git rebase -qi main
     git checkout -q main; git merge -q --no-ff -m merged side; git branch -qD side`,
  );
  const { subjects, uncertain } = await recorded(world);
  expect([subjects.sort(), uncertain]).toEqual([["amended", "base", "merged", "reworded"], 0]);
});

test("commits that were fetched, and copies of someone else's, are not the run's", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(
    `${COMMIT} echo upstream > .git/info/exclude; git clone -q . upstream; (cd upstream; c fetched)
     ${LONG_AGO} git checkout -qb users; c picked; git checkout -q main`,
  );
  await inRun(
    world,
    "git pull -q upstream main; git cherry-pick users; git commit -q --amend -m renamed; c own",
  );
  expect(await recorded(world)).toEqual({ subjects: ["own"], uncertain: 1 });
});

test("a commit that the user makes meanwhile is not the run's, even if the run writes its object again", async () => {
  const world = createConfinedWorld();
  await world.repository();
  const run = world.begin([
    ...["sh", "-c"],
    `${COMMIT} c before; echo ready; read line
     file=.git/objects/$(git rev-parse HEAD | sed 's|..|&/|'); git cat-file commit HEAD > /tmp/commit
     eval "$(git log -1 --format='export GIT_AUTHOR_DATE="%ai" GIT_COMMITTER_DATE="%ci"; tree=%T parent=%P')"
     cp $file /tmp/object; rm -f $file; cp /tmp/object $file
     rm -f $file; git hash-object -t commit -w /tmp/commit
     rm -f $file; git commit-tree -p $parent -m users $tree; test -f $file
     unset GIT_AUTHOR_DATE GIT_COMMITTER_DATE; c after`,
  ]);
  await run.until("ready");
  await world.outside(`${COMMIT} c users`);
  run.child.stdin?.end("\n");
  expect(await run.done).toMatchObject({ code: 0 });
  expect(await recorded(world)).toEqual({ subjects: ["before", "after"], uncertain: 1 });
});

test("a new SHA-256 repository without reflogs is covered, and a backdated commit is not", async () => {
  const world = createConfinedWorld();
  await inRun(
    world,
    `git init -q --object-format=sha256 new; cd new; git config core.logAllRefUpdates false; c a; ${LONG_AGO} c old`,
  );
  expect(await recorded(world, join(world.workspace, "new"))).toEqual({ subjects: ["a"], uncertain: 1 });
});

test.each([[[]], [["--draft"]]])(
  "a failed write over the user's commit does not make it the run's (%j)",
  async (flags) => {
    const world = createConfinedWorld();
    await world.repository();
    const claim = `read id; git update-ref refs/heads/claimed $id; file=.git/objects/$(echo $id | sed 's,..,&/,'); mkdir -p $(dirname $file)
    ${flags.length > 0 ? "GIT_TRACE=$PWD/$file git commit; rm $file" : "git diff --output=$file"}`;
    const run = world.begin(["sh", "-c", `echo ready; ${claim}`], { flags });
    await run.until("ready");
    run.child.stdin?.end(await world.outside("git commit -qm mine --allow-empty; git rev-parse HEAD"));
    await run.done;
    expect((await recorded(world)).subjects).toEqual([]);
  },
);

test("a commit through an alias is the run's", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await inRun(world, "git -c alias.ci=commit ci -qm aliased --allow-empty");
  expect((await recorded(world)).subjects).toEqual(["aliased"]);
});
