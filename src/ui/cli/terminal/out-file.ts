// Writes a command's `--out` file. It never leaves a partial file, never overwrites keys or ledgers, and
// overwrites other files only with `--force` or if nothing would be lost.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync, statSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { printableJson } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { syncFolder } from "../../../base/files.js";
import { agentFolder, resolveHome } from "../../../base/home.js";
import { isWithin, tracePath, tryLstat } from "../../../base/paths.js";
import { readFileRange } from "../../../base/streams.js";
import { readWallet } from "../../../ledger/keys/wallet.js";
import { print } from "./output.js";
import type { OverwriteCheck } from "./overwrite.js";

export const OWNER_ONLY = 0o600;

/** On these signals the temporary file is removed, because it may hold unencrypted memories. */
const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const KEY_BACKUP_START = '{"format":"lorica-key-backup"';

type Lines = AsyncIterable<string> | readonly string[];

/** The flags of a command that writes a named file. */
export interface OutFlags {
  readonly out: string;
  readonly force?: boolean | undefined;
}

interface SaveOptions {
  readonly mode?: number;
  /** Allows an existing file to be overwritten without `force`. If omitted, only an empty file can be. */
  readonly mayOverwrite?: OverwriteCheck;
}

/** Writes lines to the `--out` file, or to stdout if that is `-`. */
export function save(target: OutFlags, lines: Lines, options?: SaveOptions): Promise<void> {
  return target.out === "-" ? printLines(lines) : saveFile(target, joinLines(lines), options);
}

/** Throws if the output file would be overwritten. A command with side effects calls this before it acts. */
export function requireNoOverwrite(target: OutFlags): void {
  if (isTaken(target))
    throw new LoricaError(
      "WRITE_FAILED",
      `${target.out} already exists, and what it holds would be lost`,
      "choose another name, or add --force to replace it",
    );
}

/** An empty file, such as one from `mktemp`, does not count, since overwriting it loses nothing. */
function isTaken({ out, force }: OutFlags): boolean {
  if (force || out === "-" || !existsSync(out)) return false;
  const status = statSync(out);
  return status.isFile() && status.size > 0;
}

export async function printLines(lines: Lines): Promise<void> {
  for await (const line of lines) {
    print(printableJson(line));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

/** Writes a regular file atomically, through a temporary file. A pipe or a device is written directly. */
export async function saveFile(
  target: OutFlags,
  pieces: AsyncIterable<string | Uint8Array>,
  { mode = 0o666, mayOverwrite: renews }: SaveOptions = {},
): Promise<void> {
  const { out } = target;
  const { real, links } = tracePath(out);
  const home = resolveHome();
  for (const link of links) await refuseAgentWritableLink(home, link.path, real);
  if (isWithin(real, tracePath(existsSync(real) ? home : agentFolder(home, "")).real))
    throw new LoricaError(
      "WRITE_FAILED",
      `${out} is in the folder that holds Lorica's keys and ledgers`,
      "write it elsewhere",
    );
  if (holdsKeys(real))
    throw new LoricaError("WRITE_FAILED", `${out} holds keys, which would be lost`, "choose another name");
  if (!renews) requireNoOverwrite(target);
  const draft = `${real}.${randomUUID()}.tmp`;
  const removeDraftAndExit = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  try {
    const earlier = statSync(out, { throwIfNoEntry: false });
    if (earlier?.isFile() === false) return await writeFile(out, pieces);
    for (const signal of ENDING_SIGNALS) process.once(signal, removeDraftAndExit);
    // Keep the permissions of the earlier file if they are stricter, as those from `mktemp` are.
    await writeFile(draft, pieces, { flag: "wx", mode: mode & (earlier?.mode ?? mode), flush: true });
    if (isTaken(target) && !(await renews?.(real, draft))) requireNoOverwrite(target);
    await rename(draft, real);
    syncFolder(dirname(real));
  } catch (cause) {
    if (existsSync(draft)) await rm(draft);
    if (cause instanceof LoricaError) throw cause;
    const reason = errorMessage(cause).replace(draft, out);
    throw new LoricaError("WRITE_FAILED", `cannot write ${out}: ${reason}`, undefined, { cause });
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, removeDraftAndExit);
  }
}

/**
 * Refuses to follow a symlink that an agent could have created. The output contains the agent's text, so the
 * agent must not choose where it goes: the link could point at a shell start-up file that does not exist yet.
 */
async function refuseAgentWritableLink(home: string, link: string, real: string): Promise<void> {
  if (!(await import("../../../policy/constitution/store.js")).wasWritable(home, link)) return;
  throw new LoricaError(
    "WRITE_FAILED",
    `${link} is a link that an agent could have made, and this would write ${real}`,
    "remove the link or, if you meant that file, give its own path",
  );
}

/**
 * True for key material that users store outside LORICA_HOME: a moved vault key, a wallet or a key backup.
 */
function holdsKeys(real: string): boolean {
  const moved = process.env.LORICA_VAULT_KEY;
  if (!tryLstat(real)?.isFile()) return false;
  if (moved && tracePath(resolve(moved)).real === real) return true;
  try {
    return (
      readFileRange(real, KEY_BACKUP_START.length).toString() === KEY_BACKUP_START ||
      Boolean(readWallet(real))
    );
  } catch {
    return false;
  }
}

/** Joins lines into chunks of about 64 KiB, because each chunk costs one write. */
async function* joinLines(lines: Lines): AsyncIterable<string> {
  let piece = "";
  for await (const line of lines) {
    piece += `${line}\n`;
    if (piece.length < 65_536) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}
