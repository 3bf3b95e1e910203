import { homedir, type UserInfo, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import { isWithin, tracePath } from "../../base/paths.js";

/** Under a home folder, these hold the private files of many programs. */
const CROWDED_PARTS = [".config", ".local/share", ".local/state"];

let crowded: string[] | undefined;

/** The user's entry in the system's accounts; a container's user may have none. */
export function account(): UserInfo<string> | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}

/** The real paths of HOME and of the account's own home folder, which may differ. */
export function homeFolders(): string[] {
  return [homedir(), account()?.homedir || "/"].map((home) => tracePath(home).real);
}

/** Whether the real path `folder` is, or holds, a home folder or one of its crowded parts. */
export function isCrowded(folder: string): boolean {
  const { XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_STATE_HOME } = process.env;
  crowded ??= [
    ...homeFolders().flatMap((home) => CROWDED_PARTS.map((part) => join(home, part))),
    ...[XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_STATE_HOME].flatMap((path) =>
      path && isAbsolute(path) ? path : [],
    ),
  ].flatMap((path) => [path, tracePath(path).real]);
  return /\/\.(?:config|local(?:\/share)?)$/.test(folder) || crowded.some((path) => isWithin(path, folder));
}
