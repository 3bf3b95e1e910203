import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { tracePath, tryLstat } from "../../base/paths.js";

const FOLDERS_MAX = 50_000;
/** These are not searched, since links made by a package manager or git do not lead elsewhere. */
const SKIPPED = ["node_modules", ".git", ".venv"];

/** Finds the symbolic links at any depth under `paths`, and under the targets of those links. */
export function findLinksWithin(paths: readonly string[]): string[] {
  const links: string[] = [];
  const folders = new Set(paths.map((path) => tracePath(path).real));
  for (const folder of folders) {
    if (folders.size > FOLDERS_MAX)
      throw new LoricaError(
        "PATH_REFUSED",
        `your agents' settings lead to over ${FOLDERS_MAX} folders, such as ${folder}`,
        "remove the link that leads there",
      );
    for (const entry of listFolderFollowingLinks(folder).filter(({ name }) => !SKIPPED.includes(name))) {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) links.push(path);
      if (entry.isSymbolicLink() || entry.isDirectory()) folders.add(tracePath(path).real);
    }
  }
  return links;
}

/** Lists a folder, following links. Returns no entries for a non-folder, and throws if it cannot be read. */
export function listFolderFollowingLinks(folder: string): Dirent[] {
  return tryLstat(tracePath(folder).real)?.isDirectory() ? readdirSync(folder, { withFileTypes: true }) : [];
}
