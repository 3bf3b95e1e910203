import { isWithin } from "../../base/paths.js";
import { OWN_FOLDER } from "../../sandbox/boundary/view.js";

const LIBRARY = /\/(?:\.git|node_modules|site-packages|__pycache__)(?:\/|$)/;

/** What programs read in order to run at all: libraries, and whatever lies outside what the user `allowed`. */
export function isRoutineRead(path: string, allowed: readonly string[]): boolean {
  return (
    isWithin(path, OWN_FOLDER) ||
    !allowed.some((folder) => isWithin(path, folder) && !LIBRARY.test(path.slice(folder.length)))
  );
}
