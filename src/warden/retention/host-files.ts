// The files that known agents keep between runs, under `hosts/`. The agent wrote them, and may be writing still, so
// no link is ever followed: each change is made through a descriptor of the folder that was listed.
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { writing } from "../../base/files.js";
import { entryAt } from "../../base/paths.js";
import { bytesOf, holdingFolder, type RawPath, toRaw } from "../../sandbox/workspace/raw.js";
import { childOf, walk } from "../../sandbox/workspace/walk.js";

/** By the name of a kept folder: the paths in it that do not hold a single conversation. */
const KINDS: Readonly<Record<string, { readonly kind: HostFile["kind"]; readonly paths: RegExp }>> = {
  "claude-code-projects": { kind: "memory", paths: /^[^/]+\/memory\// },
  "codex-databases": { kind: "index", paths: /^/ },
};

export interface HostFile {
  /** An `index` holds text of all conversations, and its host rebuilds it from them. A `memory` is the host's own notes. */
  readonly kind: "conversation" | "index" | "memory";
  /** The kept folder's name: that of its host, a dash, and the host's own name for it. */
  readonly holder: string;
  /** From the kept folder. */
  readonly name: RawPath;
  readonly createdMs: number;
  readonly changedMs: number;
  /** The kernel's time of the last change, which the agent cannot set back. */
  readonly touchedMs: number;
}

export function hostsFolder(agentFolder: string): string {
  return join(agentFolder, "hosts");
}

export function isOfHost({ holder }: HostFile, host: string | undefined): boolean {
  return host !== undefined && holder.startsWith(`${host}-`);
}

/** Removes the files that `choose` picks among all, and the folders that this leaves empty. Returns those files. */
export function removeHostFiles(agentFolder: string, choose: (all: HostFile[]) => HostFile[]): HostFile[] {
  const folder = hostsFolder(agentFolder);
  if (!existsSync(folder)) return choose([]);
  return writing(folder, () => {
    for (let attempts = 1; ; attempts++) {
      try {
        return removeUnder(realpathSync(folder), choose);
      } catch (error) {
        // Each run that ends gives the kept folders new names.
        if (errorCode(error) !== "ENOENT" || attempts === 3) throw error;
      }
    }
  });
}

function removeUnder(root: string, choose: (all: HostFile[]) => HostFile[]): HostFile[] {
  const places = new Map<HostFile, { readonly path: RawPath; readonly top: RawPath }>();
  const placeOf = (path: RawPath): { holder: string; name: RawPath; top: RawPath } => {
    const [holder = "", entry = "", ...rest] = path.slice(toRaw(root).length + 1).split("/");
    return { holder, name: rest.join("/"), top: join(toRaw(root), holder, entry) };
  };
  const tops = entriesOf(root).flatMap(entriesOf);
  const removed = walk(
    { roots: [root], excluded: [] },
    ({ path: folder, entries }) => {
      const files = entries.flatMap((entry) => (entry.isDirectory() ? [] : childOf(folder, entry.name)));
      // An empty folder counts as a file, since its name can hold text.
      for (const path of entries.length > 0 ? files : [folder]) {
        const { holder, name, top } = placeOf(path);
        const status = name ? entryAt(bytesOf(path)) : undefined;
        if (!status) continue;
        const special = Object.hasOwn(KINDS, holder) ? KINDS[holder] : undefined;
        const kind = special?.paths.test(name) ? special.kind : "conversation";
        // The agent can set the time of a change to any future, but not the kernel's own.
        const changedMs = Math.min(status.mtimeMs, status.ctimeMs);
        const createdMs = Math.min(status.birthtimeMs || changedMs, changedMs);
        places.set({ kind, holder, name, createdMs, changedMs, touchedMs: status.ctimeMs }, { path, top });
      }
    },
    (tooDeep) => {
      // No host nests so deeply. Moved to the top, what such a folder holds can be listed like the rest.
      for (const path of tooDeep) moveInto(placeOf(path).top, path);
      if (tooDeep.length > 0) return undefined;
      for (const top of tops) lstatSync(top); // If one was renamed meanwhile, the list is not whole.
      const chosen = choose([...places.keys()]);
      for (const place of chosen.flatMap((file) => places.get(file) ?? [])) remove(place.path, place.top);
      return chosen;
    },
  );
  return removed ?? removeUnder(root, choose);
}

function entriesOf(folder: string): string[] {
  return entryAt(folder)?.isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

function remove(path: RawPath, top: RawPath): void {
  inFolderOf(path, (held) => {
    const status = entryAt(held);
    if (status) (status.isDirectory() ? rmdirSync : unlinkSync)(held);
  });
  for (let folder = dirname(path); folder !== top; folder = dirname(folder)) {
    if (readdirSync(bytesOf(folder)).length > 0) return;
    inFolderOf(folder, rmdirSync);
  }
}

function moveInto(top: RawPath, folder: RawPath): void {
  holdingFolder(folder, (held) => chmodSync(held, 0o700));
  holdingFolder(top, (target) => {
    chmodSync(target, 0o700);
    inFolderOf(folder, (held) => renameSync(held, `${target}/${randomUUID()}`));
  });
}

/** The agent may have made the folder read-only. */
function inFolderOf(path: RawPath, act: (held: Buffer) => void): void {
  holdingFolder(dirname(path), (folder) => {
    chmodSync(folder, 0o700);
    act(bytesOf(`${folder}/${basename(path)}`));
  });
}
