import type { FileView } from "../sandbox/index.js";

/** The paths that `files.deny` names. Call it once everything is granted. */
export function deniedPaths(deny: readonly string[], _view: FileView): string[] {
  return [...deny];
}
