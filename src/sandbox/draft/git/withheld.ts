// Finds withheld files inside the commits and stashes that are about to land. Git would write such a file as soon
// as the user rebases, switches branches or pops a stash.
import type { RawPath } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";

export type WithheldTest = (path: RawPath, isLink: boolean) => boolean;

/** One line of `--raw`, in which a merge has a colon, a mode and an id for each parent. The last are its own. */
const RAW_CHANGE = /:+(?:\d{6} )+?(\d{6}) (?:[\da-f]{40,64} )+?([\da-f]{40,64}) [A-Z]+\0([^\0]*)\0/g;

/**
 * Returns the withheld files that any commit on the way from `users` to `tip` adds or changes. The user's own
 * commits, and the version that is in the project anyway, do not count.
 */
export function findWithheldInCommits(
  repository: DraftRepository,
  checkout: Checkout,
  { users, tip }: { users: string | undefined; tip: string },
  isWithheld: WithheldTest,
): RawPath[] {
  const known = repository.work.existing([users ?? [], repository.listUsersTips(checkout)].flat());
  const input = [tip, ...Array.from(known, (id) => `^${id}`)].map((line) => `${line}\n`).join("");
  const args = ["log", "--raw", "-z", "-c", "--root", "--no-renames", "--no-abbrev", "--format=", "--stdin"];
  const suspects = [...repository.work.run(args, { input }).matchAll(RAW_CHANGE)].flatMap(
    ([, mode = "", id, name]) => {
      const path = `${checkout.workTree}/${name}`;
      return Number(mode) !== 0 && isWithheld(path, mode === "120000")
        ? { path, value: `${mode} ${id}` }
        : [];
    },
  );
  const onDisk = repository.hashFiles(suspects.map(({ path }) => path));
  return [...new Set(suspects.flatMap(({ path, value }) => (onDisk.get(path) === value ? [] : path)))];
}

/** Returns a withheld file that popping one of these stashes would write, if there is one. */
export function findWithheldInStashes(
  repository: DraftRepository,
  stashes: readonly string[],
  isWithheld: WithheldTest,
): RawPath | undefined {
  const trees = new Trees(repository.work);
  for (const stash of new Set(stashes)) {
    // A stash's parents are the commit that it was made on, its index and its untracked files.
    const [, head, index, untracked] = repository.work
      .run(["rev-list", "--parents", "--max-count=1", stash, "--"])
      .trim()
      .split(" ");
    const changes = [trees.compare(head, stash), trees.compare(head, index ?? head), trees.list(untracked)];
    for (const [name, value] of changes.flatMap((each) => [...each]))
      for (const { workTree } of repository.checkouts)
        if (isWithheld(`${workTree}/${name}`, value?.startsWith("120000") ?? false))
          return `${workTree}/${name}`;
  }
  return undefined;
}
