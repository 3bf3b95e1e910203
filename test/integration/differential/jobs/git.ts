import { expect } from "vitest";
import { GIT } from "../git-server.js";
import { ALLOW_GIT, type Job, sh } from "../job.js";
import { lfs } from "./tools.js";

const FILES = { "README.md": "# App\n", "src/a.txt": "one\n", "src/b.txt": "two\n" };
const MONOREPO = { ...FILES, "apps/web/page.txt": "web\n", "apps/api/route.txt": "api\n" };

/** A colleague has pushed a commit that the project has not fetched. */
const COLLEAGUE_PUSHES = sh`
  git clone -q ${GIT}/app.git /tmp/colleague
  (cd /tmp/colleague; echo theirs > theirs.txt; commit theirs; git push -q)`;

const PUBLISH_LIBRARY = sh`
  git init -q /tmp/library
  (cd /tmp/library; echo v1 > library.txt; commit library; publish)`;

const TRACK_LFS = sh`
  git lfs track '*.bin'
  seq 200000 > model.bin
  commit model`;

export const GIT_JOBS: Job[] = [
  {
    name: "commit, amend, revert, cherry-pick, tag and add a note",
    files: FILES,
    script: sh`
      git switch -c topic
      echo more >> src/a.txt; git commit -am wip; git commit --amend -m "Extend a"
      git mv src/b.txt src/c.txt; git commit -m "Rename b"
      git switch main
      git cherry-pick topic
      git revert --no-edit HEAD
      git tag -a v1 -m "First release"
      git notes add -m reviewed
      test -f src/b.txt`,
  },
  {
    name: "git init in a new project",
    files: FILES,
    repository: false,
    script: sh`git init; git add .; git commit -m first; git remote add origin ${GIT}/app.git; git push -u origin main`,
    flags: ALLOW_GIT,
    afterwards: "git pull",
  },
  {
    name: "clone into an empty folder, and push",
    repository: false,
    setup: PUBLISH_LIBRARY,
    script: sh`git clone ${GIT}/library.git .; echo v2 > library.txt; git commit -am v2; git push`,
    flags: ALLOW_GIT,
  },
  {
    name: "a shallow, partial clone in a subfolder is deepened",
    files: { ".gitignore": "vendor\n" },
    setup: sh`${PUBLISH_LIBRARY}; cd /tmp/library; echo v2 > library.txt; commit v2; git push -q`,
    script: sh`
      git clone --depth 1 --filter=blob:none ${GIT}/library.git vendor/library
      git -C vendor/library fetch --unshallow
      git -C vendor/library checkout HEAD~
      grep v1 vendor/library/library.txt`,
    flags: ALLOW_GIT,
  },
  {
    name: "push -u, then a plain push",
    files: FILES,
    setup: "publish",
    script: sh`
      git switch -c feature/login
      echo login > login.txt; git add .; git commit -m login
      git push -u origin HEAD
      echo more >> login.txt; git commit -am more
      git push`,
    flags: ALLOW_GIT,
    afterwards: "git pull",
  },
  {
    name: "pull --rebase, then force-push with a lease and delete a remote branch",
    files: FILES,
    setup: `git branch old; publish; ${COLLEAGUE_PUSHES}`,
    script: sh`
      echo mine > mine.txt; git add .; git commit -m mine
      git pull --rebase; git push
      git commit --amend -m "Mine, reworded"; git push --force-with-lease
      git push origin --delete old; git branch -D old; git fetch --prune`,
    flags: ALLOW_GIT,
    // Four entries become three: the commit that was pushed and then replaced is left out.
    draftDifference: { "app/.git/logs/refs/remotes/origin/main": expect.stringMatching(/^(?:.+\n){3}$/) },
  },
  {
    name: "a push that is behind the remote is rejected",
    files: FILES,
    setup: `publish; ${COLLEAGUE_PUSHES}`,
    script: "git commit --allow-empty -m mine; git push",
    flags: ALLOW_GIT,
    code: 1,
  },
  {
    name: "add, rename, repoint and remove remotes",
    files: FILES,
    setup: "publish",
    script: sh`
      git remote rename origin upstream
      git remote add origin ${GIT}/wrong.git
      git remote set-url origin ${GIT}/fork.git
      git push -u origin main
      git remote set-head upstream --auto
      git remote add -f spare ${GIT}/app.git; git remote remove spare
      git config --add remote.upstream.fetch '+refs/pull/*/head:refs/remotes/upstream/pr/*'
      git fetch --all`,
    flags: ALLOW_GIT,
  },
  {
    name: "rename, copy and track branches",
    files: FILES,
    setup: "git branch release; publish; git branch -qD release",
    script: sh`
      git switch release
      git branch -m release stable
      git branch -c stable backup
      git branch -m main trunk
      git branch --set-upstream-to origin/main backup
      git branch --unset-upstream trunk
      test "$(git rev-parse --abbrev-ref 'stable@{u}')" = origin/release`,
  },
  {
    name: "set and unset local config",
    files: FILES,
    script: sh`
      git config core.autocrlf input
      git config user.name "Build Bot"; git config user.email bot@example.test
      git config pull.rebase true; git config rerere.enabled true; git config core.fileMode false
      git config --unset pull.rebase
      echo '*.log' >> .git/info/exclude; touch debug.log
      printf 'a\r\nb\r\n' > dos.txt; git add .; git commit -m dos
      test "$(git cat-file -s HEAD:dos.txt)" = 4`,
  },
  {
    name: "global aliases, ignores, attributes, includes and URL rewriting apply",
    files: {
      ...FILES,
      "~/.config/git/ignore": "*.swp\n",
      "~/.config/git/attributes": "*.txt text\n",
      "~/.gitconfig-work": "[user]\n\temail = dev@company.test\n",
    },
    setup: sh`
      git config --global alias.ci 'commit --signoff'
      git config --global alias.save '!git add -A && git ci -m'
      git config --global push.autoSetupRemote true
      git config --global merge.ff false
      git config --global 'includeIf.gitdir:~/work/.path' '~/.gitconfig-work'
      git config --global url.${GIT}/.insteadOf company:
      git remote add origin company:app.git`,
    script: sh`
      git switch -c topic
      touch .a.swp; printf 'new\r\n' > new.txt; git save new
      git push
      git switch main; git merge --no-edit topic
      test "$(git log -1 --format=%ae)" = dev@company.test`,
    flags: ALLOW_GIT,
  },
  {
    name: "an interactive rebase with autosquash and --exec",
    files: FILES,
    script: sh`
      for name in x y z; do echo $name > $name.txt; git add .; git commit -m $name; done
      echo fixed >> x.txt; git commit -a --fixup HEAD~2
      git rebase -i --autosquash --exec 'test -s x.txt' HEAD~4
      GIT_SEQUENCE_EDITOR="sed -i '2s/pick/drop/'" git rebase -i HEAD~3
      test ! -e y.txt`,
  },
  {
    name: "a merge stops at a conflict, which the user resolves",
    files: FILES,
    setup: sh`
      git switch -qc topic; echo topic > src/a.txt; commit topic
      git switch -q main; echo main > src/a.txt; commit main
      git config --global merge.conflictStyle zdiff3`,
    script: "git merge topic",
    code: 1,
    afterwards: "git checkout --theirs src/a.txt; git commit -a --no-edit",
  },
  {
    name: "format-patch, am, bundle, archive and gc",
    files: { ...FILES, ".gitignore": "out\n" },
    setup: "git switch -qc topic; echo topic > src/a.txt; commit topic; git switch -q main",
    script: sh`
      git format-patch -o out main..topic
      git am out/*.patch
      git bundle create /tmp/all.bundle --all; git bundle verify /tmp/all.bundle
      git archive -o out/app.tar HEAD
      git gc --prune=now; git maintenance run --task=commit-graph`,
    // The fixed dates are old enough for gc to empty the reflogs, but an apply never removes the user's entries.
    draftDifference: Object.fromEntries(
      ["HEAD", "refs/heads/main", "refs/heads/topic"].map((ref) => [
        `app/.git/logs/${ref}`,
        expect.stringContaining("\n"),
      ]),
    ),
  },
  {
    name: "sparse checkout is set, widened and turned off",
    files: { ...MONOREPO, "apps/api/.claude/settings.json": "{}\n" },
    script: sh`
      git sparse-checkout set apps/web; test ! -e apps/api
      echo more >> apps/web/page.txt; git commit -am web
      git sparse-checkout add src; test -e src/a.txt
      git sparse-checkout disable; test -e apps/api/route.txt
      git sparse-checkout set --sparse-index src`,
  },
  {
    name: "a worktree is added inside the project, used and removed",
    files: { ...FILES, ".gitignore": ".worktrees\n" },
    script: sh`
      git worktree add .worktrees/fix -b fix
      (cd .worktrees/fix; echo fix > fix.txt; git add .; git commit -m fix)
      git merge fix
      git worktree remove .worktrees/fix
      git worktree add .worktrees/next`,
    afterwards: "git -C .worktrees/next commit --allow-empty -m next",
  },
  {
    name: "a run starts in a linked worktree, rebases and pushes",
    files: FILES,
    setup: `publish; ${COLLEAGUE_PUSHES}; git worktree add -q ../feature`,
    cwd: "../feature",
    script: sh`
      echo feature > feature.txt; git add .; git commit -m feature
      git fetch; git rebase origin/main
      git push -u origin feature`,
    flags: ALLOW_GIT,
  },
  {
    name: "a run starts in a subfolder, commits and pushes",
    files: MONOREPO,
    setup: "publish",
    cwd: "apps/web",
    script: sh`
      git switch -c web
      cat ../api/route.txt >> page.txt
      git stash; git stash pop
      test "$(git status --short)" = " M page.txt"
      git commit -am web; git push -u origin web`,
    flags: ALLOW_GIT,
  },
  {
    name: "submodule update --init in a fresh clone",
    files: FILES,
    setup: sh`
      ${PUBLISH_LIBRARY}
      git submodule -q add ${GIT}/library.git libs/library; commit submodule; publish
      cd ..; rm -rf app; git clone -q ${GIT}/app.git`,
    script: "git submodule update --init --recursive; grep v1 libs/library/library.txt",
    flags: ALLOW_GIT,
    afterwards: "git submodule foreach git fetch",
  },
  {
    name: "a submodule is added, changed and pushed",
    files: FILES,
    setup: `${PUBLISH_LIBRARY}; publish`,
    script: sh`
      git submodule add ${GIT}/library.git library; git commit -m "Add the library"
      (cd library; echo v2 > library.txt; git commit -am v2)
      git commit -am "Update the library"
      git push --recurse-submodules=on-demand`,
    flags: ALLOW_GIT,
  },
  {
    name: "an existing submodule is updated, moved and removed",
    files: FILES,
    setup: sh`
      ${PUBLISH_LIBRARY}
      git submodule -q add ${GIT}/library.git library; commit submodule
      cd /tmp/library; echo v2 > library.txt; commit v2; git push -q`,
    script: sh`
      git submodule sync; git submodule update --remote; grep v2 library/library.txt; git commit -am update
      git mv library src/library; git commit -m move
      git submodule deinit src/library; git rm src/library; git commit -m remove`,
    flags: ALLOW_GIT,
  },
  {
    name: "an LFS file is touched, changed and pushed",
    tools: [lfs],
    setup: `${TRACK_LFS}; publish`,
    script: sh`
      touch model.bin; echo notes > notes.txt; git add -A; git commit -m notes
      seq 300000 > model.bin; git commit -am retrain
      git push
      test "$(git cat-file -s HEAD:model.bin)" -lt 200`,
    flags: ALLOW_GIT,
  },
  {
    name: "LFS files are pulled, and follow a checkout",
    tools: [lfs],
    setup: sh`
      ${TRACK_LFS}; seq 5 > model.bin; commit small; publish
      cd ..; rm -rf app; GIT_LFS_SKIP_SMUDGE=1 git clone -q ${GIT}/app.git`,
    script: "git lfs pull; seq 5 | cmp - model.bin; git checkout HEAD~; seq 200000 | cmp - model.bin",
    flags: ALLOW_GIT,
  },
  {
    name: "a test makes repositories of its own, with harmless settings",
    files: { ".gitignore": "fixtures\n" },
    script: sh`
      for folder in fixtures/one "$(mktemp -d)"; do
        git init "$folder"
        (
          cd "$folder"
          git config color.ui false; git config fetch.prune true; git config core.fsmonitor false
          git config commit.gpgsign false; git config user.name Fixture
          git commit --allow-empty -m fixture
        )
      done
      git clone --bare fixtures/one /tmp/one.git; git clone /tmp/one.git fixtures/two`,
  },
  {
    name: "a repository with LFS files and a submodule is cloned into a subfolder",
    tools: [lfs],
    files: { ".gitignore": "vendor\n" },
    setup: sh`
      ${PUBLISH_LIBRARY}
      git init -q /tmp/models; cd /tmp/models
      git submodule -q add ${GIT}/library.git; ${TRACK_LFS}; publish`,
    script: sh`
      git clone --recurse-submodules ${GIT}/models.git vendor/models
      seq 200000 | cmp - vendor/models/model.bin; grep v1 vendor/models/library/library.txt`,
    flags: ALLOW_GIT,
  },
  {
    name: "a run starts in a submodule, commits and pushes",
    setup: `${PUBLISH_LIBRARY}; git submodule -q add ${GIT}/library.git library; commit submodule`,
    cwd: "library",
    script: "git switch -c fix; echo v2 > library.txt; git commit -am v2; git push -u origin fix",
    flags: ALLOW_GIT,
    afterwards: "cd ..; git commit -am 'Update the library'",
  },
  {
    name: "a run starts in a worktree of a bare repository, and makes it sparse",
    files: MONOREPO,
    setup: sh`git clone -q --bare . ../store.git; git -C ../store.git worktree add -q ../topic`,
    cwd: "../topic",
    script:
      "git sparse-checkout set apps/web; echo more >> apps/web/page.txt; git commit -am web; git branch -m renamed",
  },
];
