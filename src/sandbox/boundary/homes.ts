import { homedir, type UserInfo, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import { isWithin, tracePath } from "../../base/paths.js";

/** The folders under a home folder that contain the private files of many programs. */
const XDG_FOLDERS = [".config", ".local/share", ".local/state"];

let xdgFolders: string[] | undefined;

/** The user's entry in the account database. A user in a container may have none. */
export function readUserAccount(): UserInfo<string> | undefined {
  try {
    return userInfo();
  } catch {
    return undefined;
  }
}

/** The real paths of HOME and of the account's own home folder, which may differ. */
export function homeFolders(): string[] {
  return [homedir(), readUserAccount()?.homedir || "/"].map((home) => tracePath(home).real);
}

/**
 * True if the real path `folder` is, or contains, a home folder or one of the XDG config, data and state
 * folders.
 */
export function containsHomeOrXdgFolder(folder: string): boolean {
  const { XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_STATE_HOME } = process.env;
  xdgFolders ??= [
    ...homeFolders().flatMap((home) => XDG_FOLDERS.map((part) => join(home, part))),
    ...[XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_STATE_HOME].flatMap((path) =>
      path && isAbsolute(path) ? path : [],
    ),
  ].flatMap((path) => [path, tracePath(path).real]);
  return (
    /\/\.(?:config|local(?:\/share)?)$/.test(folder) || xdgFolders.some((path) => isWithin(path, folder))
  );
}
