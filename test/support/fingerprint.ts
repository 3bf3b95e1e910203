import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** The name, mode, time and content of everything under the folders, to show that nothing there was written. */
export function fingerprint(...folders: string[]): string[] {
  const describe = (path: string): string[] => {
    const status = lstatSync(path);
    const content = status.isFile()
      ? hash("sha256", readFileSync(path))
      : status.isSymbolicLink()
        ? readlinkSync(path)
        : "";
    const names = status.isDirectory() ? readdirSync(path).sort() : [];
    return [
      `${path} ${status.mode} ${status.mtimeMs} ${content}`,
      ...names.flatMap((name) => describe(join(path, name))),
    ];
  };
  return folders.flatMap(describe);
}
