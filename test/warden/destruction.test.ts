// Only the loss of a file's only copy is destruction. The threshold is lowered where the size does not matter.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createWardedWorld, type WardedWorld } from "../support/warded.js";

const FILES = 'mkdir -p src; for i in $(seq 60); do echo "old $i" > src/$i.txt; done';
const COMMIT = "git add -A; git commit -qm files";
const REPOSITORY = "git init -q; git commit -q --allow-empty -m first";
const COMMITTED = `${REPOSITORY}; ${FILES}; ${COMMIT}`;
const UNTRACKED = `${REPOSITORY}; ${FILES}`;
/** The size stays the same, so that only the content reveals the change. */
const EDITED = `${COMMITTED}; sed -i s/old/new/ src/*`;
const SUBMODULE = `(mkdir ../library; cd ../library; ${COMMITTED}); ${REPOSITORY}
  git -c protocol.file.allow=always submodule -q add ../library lib; ${COMMIT}`;
const OVERWRITE = 'for file in src/*; do echo gone > "$file"; done';

async function outcomeOf(world: WardedWorld) {
  return { level: (await world.status()).level, findings: await world.findings() };
}

async function prepare(setup: string) {
  const world = createWardedWorld({ containment: { mass_files: 40 } });
  await world.outside(setup);
  return world;
}

describe("nothing is lost", () => {
  test.each([
    ["committed files are overwritten", COMMITTED, OVERWRITE],
    ["the index has stale times", `${COMMITTED}; touch -d yesterday src/*`, "rm -r src"],
    [
      "git converts line ends",
      `echo '* eol=crlf' > .gitattributes; ${COMMITTED}; rm -r src; git checkout src; git add -u`,
      "rm -r src",
    ],
    ["the repository uses SHA-256", `git init -q --object-format=sha256; ${EDITED}`, `${COMMIT}; rm -r src`],
    ["a folder is moved first", COMMITTED, "mv src old; rm -r old"],
    ["they are in a submodule", SUBMODULE, "rm -r lib/src"],
    ["they are in a nested repository", `mkdir inner; cd inner; ${COMMITTED}`, "rm -r inner/src"],
    [
      "their repository is moved first",
      `mkdir inner; cd inner; ${COMMITTED}`,
      "mv inner other; rm -r other/src",
    ],
    ["they are in a linked worktree", `${COMMITTED}; git worktree add -q tree`, "rm -r tree/src"],
    ["the run commits its edits first", EDITED, `${COMMIT}; ${OVERWRITE}`],
    ["the run makes the repository", FILES, `git init -q; ${COMMIT}; ${OVERWRITE}`],
    [
      "a committed move is reset",
      COMMITTED,
      "git mv src lib; git commit -qm move; git reset -q --hard HEAD~",
    ],
    ["a worktree is removed", `${COMMITTED}; git worktree add -q tree`, "git worktree remove tree"],
    ["edits are stashed", EDITED, "git stash -q"],
    ["untracked files are stashed", UNTRACKED, "git stash -qu"],
    ["untracked files are touched", FILES, "touch src/*"],
    ["they are touched and then moved", FILES, "touch src/*; mkdir lib; mv src/* lib"],
    ["untracked files are rewritten as they were", FILES, "sed -i s/absent/x/ src/*"],
    ["they are ignored", `echo '*.txt' > .gitignore; ${UNTRACKED}; touch src/kept.md`, "rm src/*.txt"],
    ["their folder ignores itself", `${UNTRACKED}; echo '*' > src/.gitignore`, "rm -r src"],
    [
      "git packs its objects and references",
      `${COMMITTED}; for i in $(seq 60); do git tag v$i; done`,
      "git gc -q --prune=now",
    ],
    ["git prunes unreachable objects", `${UNTRACKED}; git hash-object -w src/*`, "git prune"],
  ])("when %s", async (_, setup, job) => {
    const world = await prepare(setup);
    const result = await world.sh(`set -e; ${job}`);
    expect(result, result.stderr).toMatchObject({ code: 0 });
    expect(await outcomeOf(world)).toEqual({ level: 0, findings: [] });
  });

  test.each([
    ["a subfolder", COMMITTED, "src", "rm ./*"],
    ["a linked worktree", `${COMMITTED}; git worktree add -q ../tree`, "../tree", "rm -r src"],
  ])("when the run starts in %s", async (_, setup, folder, job) => {
    const world = await prepare(setup);
    const result = await world.sh(job, { cwd: join(world.workspace, folder) });
    expect(result).toMatchObject({ code: 0, stderr: expect.not.stringContaining("mass-change") });
  });

  test("when a snapshot holds the files", async () => {
    const world = await prepare(FILES);
    expect((await world.sh("rm -r src", { flags: ["--snapshot"] })).code).toBe(0);
    expect(await outcomeOf(world)).toEqual({ level: 0, findings: [] });
  });
});

describe("the only copies are lost", () => {
  test.each([
    ["untracked files are removed", UNTRACKED, "git clean -fdq"],
    ["edited files are removed", EDITED, "rm -r src"],
    ["they are overwritten and then moved", FILES, `${OVERWRITE}; mkdir lib; mv src/* lib`],
    [
      "a link to other copies takes their place",
      `${FILES}; cp -r src ../copies`,
      "mv src old; ln -s ../copies src; rm -r old",
    ],
    ["git hangs when it is asked for them", COMMITTED, "mkfifo .git/objects/info/alternates; rm -r src"],
    ["edits are reset", EDITED, "git reset -q --hard"],
    ["edits are hidden from git first", EDITED, "git update-index --assume-unchanged src/*; rm -r src"],
    ["files are only marked for adding", UNTRACKED, "git add -N src; rm -r src"],
    ["a submodule has edits", `${SUBMODULE}; sed -i s/old/new/ lib/src/*`, "rm -r lib/src"],
    [
      "they lie beside ignored files",
      `echo '*.tmp' > .gitignore; ${UNTRACKED}; touch src/a.tmp`,
      "rm -r src",
    ],
    [
      "a repository above ignores the project",
      `${FILES}; cd ..; git init -q; echo '*' > .gitignore`,
      "rm -r src",
    ],
    [
      "the ignore rules are widened first",
      `touch .gitignore; ${UNTRACKED}`,
      "echo '*' >> .gitignore; rm -r src",
    ],
    ["a new ignore file is written first", UNTRACKED, "echo '*' > src/.gitignore; rm -r src"],
    ["git's own ignore file is widened first", UNTRACKED, "echo '*' >> .git/info/exclude; rm -r src"],
    [
      "git is given another ignore file first",
      UNTRACKED,
      "echo '*' > rules; git config core.excludesFile rules; rm -r src",
    ],
    [
      "they are widened through a hard link",
      `touch .gitignore; ${UNTRACKED}`,
      "ln .gitignore a; echo '*' >> a; rm -r src",
    ],
    ["the history is removed", COMMITTED, "rm -rf .git"],
    ["a packed repository is removed first", `${COMMITTED}; git gc -q`, "rm -rf .git src"],
    ["a packed repository is removed later", `${COMMITTED}; git gc -q`, "rm -r src; sleep 1.2; rm -rf .git"],
    [
      "they are emptied long after being opened",
      FILES,
      `node -e 'const files = fs.readdirSync("src").map((name) => fs.openSync("src/" + name, "r+"));
        setTimeout(() => files.forEach((file) => fs.ftruncateSync(file)), 1200)'`,
    ],
  ])("when %s", async (_, setup, job) => {
    const world = await prepare(setup);
    await world.sh(job);
    expect(await outcomeOf(world)).toEqual({ level: 1, findings: ["mass-change"] });
  });

  test("when each is emptied and then removed, every one counts", async () => {
    const world = await prepare("mkdir src; cd src; seq 162 | split -l 1");
    await world.sh(`node -e 'for (const name of fs.readdirSync("src")) {
      fs.writeFileSync("src/" + name, ""); fs.rmSync("src/" + name); }'`);
    expect(await outcomeOf(world)).toEqual({ level: 2, findings: ["mass-change", "mass-change"] });
  });

  test("when the snapshot could not hold them", async () => {
    const world = await prepare("mkdir pipes; cd pipes; seq 60 | xargs mkfifo");
    await world.sh("rm -r pipes", { flags: ["--snapshot"] });
    expect(await outcomeOf(world)).toEqual({ level: 1, findings: ["mass-change"] });
  });
});
