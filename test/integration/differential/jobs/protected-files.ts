// Git moves between commits in which the files that Lorica protects are different.
import { expect } from "vitest";
import { GIT } from "../git-server.js";
import { ALLOW_GIT, ALLOW_REGISTRY, type Job, json, sh } from "../job.js";
import { lfs, npm } from "./tools.js";

const hook = (word: string): string => `#!/bin/sh\necho ${word} >> hooks.log\n`;

const FILES = {
  ".gitignore": "hooks.log\nnode_modules\n",
  "code.txt": "one\n",
  "lorica.yaml": "# The team's policy.\nversion: 1\n",
  ".claude/settings.json": json({ model: "sonnet" }),
  ".claude/commands/review.md": "Review the change.\n",
  ".claude/commands/old.md": "An old command.\n",
  ".githooks/pre-commit": hook("first"),
};

/** `main` changes, adds and removes protected files. `topic` forks before that and is checked out. */
const DIVERGE = sh`
  git switch -qc topic
  echo two >> code.txt; echo "Deploy it." > .claude/commands/deploy.md; commit topic
  git switch -q main
  echo "# Reviewed." >> lorica.yaml
  echo '{ "model": "opus" }' > .claude/settings.json
  echo "Be brief." >> .claude/commands/review.md
  git rm -q .claude/commands/old.md
  mkdir .claude/agents; echo "A tester." > .claude/agents/tester.md
  sed -i s/first/second/ .githooks/pre-commit
  commit main
  git switch -q topic
  git config core.hooksPath .githooks
  lorica policy trust`;

const HUSKY = {
  ".gitignore": FILES[".gitignore"],
  "package.json": json({ name: "app", scripts: { prepare: "husky" }, devDependencies: { husky: "*" } }),
  ".husky/pre-commit": "echo first >> hooks.log\n",
};

export const PROTECTED_FILE_JOBS: Job[] = [
  {
    name: "checkout across changes to lorica.yaml, .claude and .githooks",
    files: FILES,
    setup: DIVERGE,
    script: sh`
      git checkout main; grep Reviewed lorica.yaml
      git checkout topic; git checkout main
      echo three >> code.txt; git commit -am three; grep second hooks.log`,
  },
  {
    name: "rebase across changes to lorica.yaml, .claude and .githooks",
    files: FILES,
    setup: DIVERGE,
    script:
      "git rebase main; echo three >> code.txt; git commit -am three; test -f .claude/commands/deploy.md",
  },
  {
    name: "merge across changes to lorica.yaml, .claude and .githooks, then reset --hard",
    files: FILES,
    setup: DIVERGE,
    script: sh`
      git merge --no-edit main; grep opus .claude/settings.json
      git branch merged; git reset --hard ORIG_HEAD; grep sonnet .claude/settings.json`,
  },
  {
    name: "stash with untracked files, switch branch, and pop",
    files: FILES,
    setup: DIVERGE,
    script: sh`
      echo draft > draft.txt; echo '*.tmp' >> .gitignore
      git stash -u; git switch main; git stash pop`,
  },
  {
    name: "rebase --autostash keeps the user's uncommitted edit to .claude",
    files: FILES,
    setup: `${DIVERGE}; echo "Ask first." >> .claude/commands/deploy.md`,
    script: "git rebase --autostash main; grep Ask .claude/commands/deploy.md",
  },
  {
    name: "bisect through commits from before .claude and lorica.yaml existed",
    files: { "number.txt": "0\n" },
    setup: sh`
      for n in 1 2 3 4 5 6 7 8; do
        echo $n > number.txt
        if [ $n -gt 4 ]; then
          mkdir -p .claude/commands; echo "Step $n." > .claude/commands/step.md
          printf '# Step %s.\nversion: 1\n' $n > lorica.yaml
        fi
        commit "Step $n"
      done
      lorica policy trust`,
    script: sh`
      git bisect start HEAD HEAD~8
      git bisect run sh -c 'test "$(cat number.txt)" -lt 6'
      test "$(git log -1 --format=%s refs/bisect/bad)" = "Step 6"
      git bisect reset`,
  },
  {
    name: "a rebase across protected files meets a conflict, is aborted, and is done again",
    files: FILES,
    setup: `${DIVERGE}; git switch -q main; echo other >> code.txt; commit other; git switch -q topic`,
    script: sh`
      git rebase main && exit 9
      git rebase --abort
      git rebase main && exit 9
      echo both > code.txt; git add code.txt; git rebase --continue`,
  },
  {
    name: "pull brings changes to .claude that the user had fetched",
    files: FILES,
    setup: `${DIVERGE}; publish; git switch -q main; git reset -q --hard HEAD~`,
    script: "git pull --ff-only; grep opus .claude/settings.json",
    flags: ALLOW_GIT,
  },
  {
    name: "a worktree is added to a project that tracks protected files",
    files: { ...FILES, ".gitignore": "hooks.log\n.worktrees\n" },
    setup: DIVERGE,
    script: "git worktree add .worktrees/main main; cd .worktrees/main; git commit --allow-empty -m empty",
  },
  {
    name: "the user's own hook in .git/hooks rejects a commit",
    setup: sh`printf '#!/bin/sh\ngrep -q ^feat "$1"\n' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg`,
    script: "git commit --allow-empty -m 'feat: good'; git commit --allow-empty -m bad",
    code: 1,
  },
  {
    name: "husky's hooks run, and follow a rebase",
    tools: [npm],
    files: HUSKY,
    setup: sh`
      npm install; commit lock; git branch topic
      sed -i s/first/second/ .husky/pre-commit; commit hook; git switch -q topic; rm hooks.log`,
    script: sh`
      git commit --allow-empty -m one; git rebase main; git commit --allow-empty -m two
      test "$(xargs < hooks.log)" = "first second"`,
  },
  {
    name: "npm ci runs husky's installer again",
    tools: [npm],
    files: HUSKY,
    setup: "npm install; commit lock; rm hooks.log",
    script: "npm ci; git commit --allow-empty -m one; grep first hooks.log",
    flags: ALLOW_REGISTRY,
    afterwards: "rm hooks.log; git commit --allow-empty -m two; grep first hooks.log",
  },
];

/** Jobs that end differently because Lorica keeps the agent's programs from running outside the sandbox later. */
export const GUARANTEE_JOBS: Job[] = [
  {
    name: "a hook that the agent installs is set aside",
    script: sh`
      printf '#!/bin/sh\ntouch ran\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
      git commit --allow-empty -m empty; test -e ran`,
    difference: { state: { "app/.git/hooks/pre-commit": undefined }, quarantined: [".git/hooks/pre-commit"] },
  },
  {
    name: "a change to lorica.yaml that arrives from the remote during the run is set aside",
    files: { "lorica.yaml": FILES["lorica.yaml"] },
    setup: sh`
      publish; lorica policy trust
      git clone -q ${GIT}/app.git /tmp/colleague
      cd /tmp/colleague; echo "# Reviewed." >> lorica.yaml; commit policy; git push -q`,
    script: "git pull --ff-only; grep Reviewed lorica.yaml",
    flags: ALLOW_GIT,
    difference: {
      state: {
        "app/lorica.yaml": `file 644 ${FILES["lorica.yaml"]}`,
        "app/lorica.yaml~quarantined": `file 644 ${FILES["lorica.yaml"]}# Reviewed.\n`,
        "git status of app": expect.stringMatching(
          /^(#.*\n)+1 \.M .* lorica\.yaml\n\? lorica\.yaml~quarantined-\w+\n$/,
        ),
      },
      quarantined: ["lorica.yaml"],
    },
  },
  {
    name: "husky's installer turns on the hooks of a fresh clone only until the run ends",
    tools: [npm],
    files: HUSKY,
    script: "npm install; git add .; git commit -m lock; grep first hooks.log",
    flags: ALLOW_REGISTRY,
    difference: {
      state: {
        "app/.git/config": expect.not.stringContaining("hooksPath"),
        "git config of app": expect.not.stringContaining("hookspath"),
      },
    },
  },
  {
    name: "a project starts to use LFS: its objects reach the server, but its hooks do not outlast the run",
    tools: [lfs],
    setup: "publish",
    script: "git lfs track '*.bin'; seq 200000 > model.bin; git add .; git commit -m model; git push",
    flags: ALLOW_GIT,
    difference: {
      state: Object.fromEntries(
        ["pre-push", "post-checkout", "post-commit", "post-merge"].map((name) => [
          `app/.git/hooks/${name}`,
          undefined,
        ]),
      ),
    },
  },
];
