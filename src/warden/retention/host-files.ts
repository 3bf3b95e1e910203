// The files that coding agents keep between runs, under `hosts/`. No link is ever followed, because the agent
// wrote these files and may still be writing. Each change goes through a descriptor of the folder that was
// listed.
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, toRaw, withRealFolder } from "../../sandbox/workspace/raw-paths.js";
import { childPath, walk } from "../../sandbox/workspace/walk.js";

/** A file is a conversation by default. These patterns, keyed by stored folder, mark the exceptions. */
const KINDS: Readonly<Record<string, { readonly kind: HostFile["kind"]; readonly paths: RegExp }>> = {
  "claude-code-projects": { kind: "memory", paths: /^[^/]+\/memory\// },
  "gemini-tmp": { kind: "memory", paths: /^[^/]+\/memory\// },
  "codex-databases": { kind: "index", paths: /^/ },
};

const SQLITE_LOG = /-(?:wal|shm|journal)$/;

export interface HostFile {
  /**
   * An `index` has text from all conversations, and the host can rebuild it from them. A `memory` is the
   * host's own notes.
   */
  readonly kind: "conversation" | "index" | "memory";
  /** The name of the stored folder: the host's name, a dash, and the host's own name for the folder. */
  readonly storedFolder: string;
  /** The path relative to the stored folder. */
  readonly name: RawPath;
  readonly createdMs: number;
  readonly changedMs: number;
  /** The kernel's time of the last change, which the agent cannot set back. */
  readonly ctimeMs: number;
}

export function hostsFolder(agentFolder: string): string {
  return join(agentFolder, "hosts");
}

export function isOfHost({ storedFolder }: HostFile, host: string | undefined): boolean {
  return host !== undefined && storedFolder.startsWith(`${host}-`);
}

/**
 * Lists all the files, removes those that `choose` returns and any folders left empty, and returns the
 * removed files.
 */
export function removeHostFiles(agentFolder: string, choose: (all: HostFile[]) => HostFile[]): HostFile[] {
  const folder = hostsFolder(agentFolder);
  if (!existsSync(folder)) return choose([]);
  return withDiskFullError(folder, () => {
    for (let attempts = 1; ; attempts++) {
      try {
        return removeUnder(realpathSync(folder), choose);
      } catch (error) {
        // The stored folders are renamed whenever a run ends, so try again.
        if (errorCode(error) !== "ENOENT" || attempts === 3) throw error;
      }
    }
  });
}

function removeUnder(root: string, choose: (all: HostFile[]) => HostFile[]): HostFile[] {
  const places = new Map<HostFile, { readonly path: RawPath; readonly top: RawPath }>();
  const locate = (path: RawPath): { storedFolder: string; name: RawPath; top: RawPath } => {
    const [storedFolder = "", entry = "", ...rest] = path.slice(toRaw(root).length + 1).split("/");
    return { storedFolder, name: rest.join("/"), top: join(toRaw(root), storedFolder, entry) };
  };
  const tops = listFolder(root).flatMap(listFolder);
  const removed = walk(
    { roots: [root], excluded: [] },
    ({ path: folder, entries }) => {
      const files = new Set(
        entries.flatMap((entry) => (entry.isDirectory() ? [] : childPath(folder, entry.name))),
      );
      // An empty folder counts as a file, since its name can hold text.
      for (const path of entries.length > 0 ? files : [folder]) {
        const { storedFolder, name, top } = locate(path);
        const status = name ? tryLstat(rawToBytes(path)) : undefined;
        if (!status) continue;
        const special = Object.hasOwn(KINDS, storedFolder) ? KINDS[storedFolder] : undefined;
        const kind = special?.paths.test(name) ? special.kind : "conversation";
        // The agent can set mtime to any time in the future, but it cannot set ctime.
        const parts = [status, ...statusesOfDatabase(path, files)];
        const changedMs = Math.max(...parts.map(({ mtimeMs, ctimeMs }) => Math.min(mtimeMs, ctimeMs)));
        const createdMs = Math.min(changedMs, ...parts.map(({ birthtimeMs }) => birthtimeMs || changedMs));
        places.set(
          { kind, storedFolder, name, createdMs, changedMs, ctimeMs: status.ctimeMs },
          { path, top },
        );
      }
    },
    (tooDeep) => {
      // No host nests folders this deeply. Move them to the top, where they can be listed, and start again.
      for (const path of tooDeep) moveInto(locate(path).top, path);
      if (tooDeep.length > 0) return undefined;
      for (const top of tops) lstatSync(top); // Throws if one was renamed meanwhile, which would make the list incomplete.
      const chosen = choose([...places.keys()]);
      for (const place of chosen.flatMap((file) => places.get(file) ?? [])) remove(place.path, place.top);
      return chosen;
    },
  );
  return removed ?? removeUnder(root, choose);
}

/**
 * Returns the status of each part of the SQLite database that `path` belongs to. The parts share their times,
 * and so are removed together: a database is damaged without its log, and its log alone still holds text.
 */
function statusesOfDatabase(path: RawPath, siblings: ReadonlySet<RawPath>): Stats[] {
  const database = path.replace(SQLITE_LOG, "");
  return ["", "-wal", "-shm", "-journal"].flatMap((suffix) => {
    const part = database + suffix;
    return (part !== path && siblings.has(part) && tryLstat(rawToBytes(part))) || [];
  });
}

function listFolder(folder: string): string[] {
  return tryLstat(folder)?.isDirectory() ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

function remove(path: RawPath, top: RawPath): void {
  inFolderOf(path, (viaDescriptor) => {
    const status = tryLstat(viaDescriptor);
    if (status) (status.isDirectory() ? rmdirSync : unlinkSync)(viaDescriptor);
  });
  for (let folder = dirname(path); folder !== top; folder = dirname(folder)) {
    if (readdirSync(rawToBytes(folder)).length > 0) return;
    inFolderOf(folder, rmdirSync);
  }
}

function moveInto(top: RawPath, folder: RawPath): void {
  withRealFolder(folder, (viaDescriptor) => chmodSync(viaDescriptor, 0o700));
  withRealFolder(top, (target) => {
    chmodSync(target, 0o700);
    inFolderOf(folder, (viaDescriptor) => renameSync(viaDescriptor, `${target}/${randomUUID()}`));
  });
}

/**
 * Acts on `path` through a descriptor of its folder, after making that writable in case the agent changed its
 * mode.
 */
function inFolderOf(path: RawPath, act: (viaDescriptor: Buffer) => void): void {
  withRealFolder(dirname(path), (folder) => {
    chmodSync(folder, 0o700);
    act(rawToBytes(`${folder}/${basename(path)}`));
  });
}
