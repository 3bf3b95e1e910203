// The files under LORICA_HOME/policy: which policy files are trusted, which folders and git remotes an agent
// could have written, and every policy that a run used. Each fact is a separate file that is replaced
// atomically, so concurrent writers need no lock.

import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { parseExact, stringifyExact } from "../../base/exact-json.js";
import { syncFolder, writeDurably } from "../../base/files.js";
import { ancestors } from "../../base/paths.js";
import { parseStored, readStored } from "../../base/stored.js";
import type { Constitution, FileSetting } from "./model.js";

const FORMAT = { version: 1, code: "POLICY_STORE_UNREADABLE", remedy: "restore it from a backup" } as const;

export interface TrustedFile {
  path: string;
  realPath: string;
  hash: string;
  /** The parsed settings, stored so that a run need not load the YAML parser. */
  settings: FileSetting[];
}

export interface PolicyTrust {
  /** Whether the main file was in a repository, and so also applied to the folders below it. */
  inRepository: boolean;
  /** In the order they are read, the main file first. */
  files: TrustedFile[];
}

/** A constitution as it is stored and hashed. The order of its keys is part of the format. */
interface StoredPolicy {
  readonly policy: Omit<Constitution, "sources">;
  readonly sources: readonly { readonly path: string; readonly text: string }[];
}

interface StoredPolicyFile extends StoredPolicy {
  /** The stored JSON. `hash` is the hash of these bytes. */
  text: string;
  hash: string;
}

export function sha3(content: string | Uint8Array): string {
  return createHash("sha3-256").update(content).digest("hex");
}

export function readTrust(home: string, path: string): PolicyTrust | undefined {
  return readStored<PolicyTrust>(fileFor(home, "trusted", sha3(path)), {
    ...FORMAT,
    remedy: `review ${path}, then run \`lorica policy trust\` on it again`,
    isValid: ({ files }) => Array.isArray(files),
  });
}

/** Replaces what was trusted at `path`, so that going back to an older text needs trust again. */
export function writeTrust(home: string, path: string, trust: PolicyTrust): void {
  writeDurably(fileFor(home, "trusted", sha3(path)), encode(trust));
}

export function hasTrustRecord(home: string, path: string): boolean {
  return exists(fileFor(home, "trusted", sha3(path)));
}

export function removeTrust(home: string, path: string): void {
  const file = fileFor(home, "trusted", sha3(path));
  rmSync(file, { force: true });
  syncFolder(dirname(file));
}

/** Records permanently that an agent could write in these folders. Call it before the agent starts. */
export function recordWritable(home: string, realFolders: string[]): void {
  for (const folder of realFolders) {
    const file = fileFor(home, "writable", sha3(folder));
    if (!exists(file)) writeDurably(file, encode({ folder }));
  }
}

/**
 * Whether an agent could ever write to `path` or a folder above it. `path` must be absolute and normalized.
 * Links are not followed.
 */
export function wasWritable(home: string, path: string): boolean {
  return [path, ...ancestors(path)].some((folder) => exists(fileFor(home, "writable", sha3(folder))));
}

/**
 * Whether the entry at `path` was created after an agent first got write access there. False if the file
 * system records no creation times.
 */
export function wasCreatedWhileWritable(home: string, path: string): boolean {
  const createdMs = lstatSync(path, { throwIfNoEntry: false })?.birthtimeMs ?? 0;
  return [path, ...ancestors(path)].some((folder) => {
    const noted = lstatSync(fileFor(home, "writable", sha3(folder)), { throwIfNoEntry: false });
    return noted !== undefined && noted.mtimeMs < createdMs;
  });
}

/** Records that a run added this git remote. Only a hash is stored, because a URL may contain a login. */
export function recordAgentRemote(home: string, url: string): void {
  if (!isAgentRemote(home, url)) writeDurably(fileFor(home, "remotes", sha3(url)), encode({}));
}

export function isAgentRemote(home: string, url: string): boolean {
  return exists(fileFor(home, "remotes", sha3(url)));
}

/** Stores the policy with the text of its files, and returns the stored file's SHA3-256 in hex. */
export function storePolicy(home: string, constitution: Constitution): string {
  const document = encode(toStoredPolicy(constitution));
  const hash = sha3(document);
  const file = fileFor(home, "kept", hash);
  if (!exists(file) || readFileSync(file, "utf8") !== document) writeDurably(file, document);
  return hash;
}

/**
 * Reads a stored policy by its hash or a unique prefix of it. Throws if the file no longer matches the hash.
 */
export function readStoredPolicy(home: string, prefix: string): StoredPolicyFile {
  if (!/^[\da-f]{4,64}$/i.test(prefix)) {
    const hint = "give 4 to 64 hex digits of the hash in a run's record, or name a file with --policy";
    throw new LoricaError("POLICY_UNKNOWN", `"${prefix}" is not a policy's hash`, hint);
  }
  const folder = join(home, "policy", "kept");
  const hashes = (exists(folder) ? readdirSync(folder) : [])
    .filter((name) => name.startsWith(prefix.toLowerCase()) && name.endsWith(".json"))
    .map((name) => name.slice(0, -".json".length));
  const [hash] = hashes;
  if (hash === undefined)
    throw new LoricaError(
      "POLICY_UNKNOWN",
      `no policy ${prefix} is kept in ${folder}`,
      "`lorica log` shows the hash of each run's policy",
    );
  if (hashes.length > 1) {
    throw new LoricaError("POLICY_UNKNOWN", `${prefix} could mean several policies`, hashes.join("\n"));
  }
  const file = fileFor(home, "kept", hash);
  const bytes = readFileSync(file);
  if (sha3(bytes) !== hash) {
    throw new LoricaError(
      "POLICY_ALTERED",
      `${file} does not match its hash`,
      "it was changed after it was stored; restore it, or run again under that policy, which rewrites it",
    );
  }
  const text = bytes.toString();
  return {
    hash,
    text,
    ...parseStored<StoredPolicy>(file, text, { ...FORMAT, parse: parseExact }),
  };
}

function toStoredPolicy({ sources, ...policy }: Constitution): StoredPolicy {
  return { policy, sources: sources.map(({ path, text }) => ({ path, text })) };
}

function fileFor(home: string, kind: "trusted" | "writable" | "kept" | "remotes", hash: string): string {
  return join(home, "policy", kind, `${hash}.json`);
}

/** Unlike existsSync, this throws when it cannot tell, because a wrong "no" would skip a security check. */
function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function encode(content: object): string {
  return `${stringifyExact({ version: FORMAT.version, ...content }, undefined, 2)}\n`;
}
