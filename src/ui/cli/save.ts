import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync, statSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { syncFolder } from "../../base/files.js";
import { agentFolder, resolveHome } from "../../base/home.js";
import { entryAt, isWithin, tracePath } from "../../base/paths.js";
import { readPart } from "../../base/streams.js";
import { printableJson } from "../../base/words.js";
import { readWallet } from "../../ledger/keys/wallet.js";
import { print } from "./output.js";
import type { Renewal } from "./renewal.js";

export const OWNER_ONLY = 0o600;

/** A draft that is left behind might hold memories in the clear. */
const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const KEY_BACKUP_START = '{"format":"lorica-key-backup"';

type Lines = AsyncIterable<string> | readonly string[];

/** The flags of a command that writes a named file. */
export interface Target {
  readonly out: string;
  readonly force?: boolean | undefined;
}

interface SaveOptions {
  readonly mode?: number;
  /** Without it, no file that holds anything is replaced unless `force` is set. */
  readonly renews?: Renewal;
}

/** Writes what `--out` asks for: a file, or stdout for `-`. */
export function save(target: Target, lines: Lines, options?: SaveOptions): Promise<void> {
  return target.out === "-" ? printLines(lines) : saveFile(target, ended(lines), options);
}

/** Throws if the name is taken. A command that acts before it writes calls this first. */
export function requireFree(target: Target): void {
  if (isTaken(target))
    throw new LoricaError(
      "WRITE_FAILED",
      `${target.out} already exists, and what it holds would be lost`,
      "choose another name, or add --force to replace it",
    );
}

/** An empty file, as `mktemp` makes one, holds nothing to lose. */
function isTaken({ out, force }: Target): boolean {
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

/** A file is replaced only by a whole new one. A pipe or a device is written as it is. */
export async function saveFile(
  target: Target,
  pieces: AsyncIterable<string | Uint8Array>,
  { mode = 0o666, renews }: SaveOptions = {},
): Promise<void> {
  const { out } = target;
  const { real, links } = tracePath(out);
  const home = resolveHome();
  for (const link of links) await refuseAgentsLink(home, link.path, real);
  if (isWithin(real, tracePath(existsSync(real) ? home : agentFolder(home, "")).real))
    throw new LoricaError(
      "WRITE_FAILED",
      `${out} lies among Lorica's own keys and ledgers`,
      "write it elsewhere",
    );
  if (holdsKeys(real))
    throw new LoricaError("WRITE_FAILED", `${out} holds keys, which would be lost`, "choose another name");
  if (!renews) requireFree(target);
  const draft = `${real}.${randomUUID()}.tmp`;
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  try {
    const earlier = statSync(out, { throwIfNoEntry: false });
    if (earlier?.isFile() === false) return await writeFile(out, pieces);
    for (const signal of ENDING_SIGNALS) process.once(signal, abandon);
    // A file that was private, as one from `mktemp` is, stays so.
    await writeFile(draft, pieces, { flag: "wx", mode: mode & (earlier?.mode ?? mode), flush: true });
    if (isTaken(target) && !(await renews?.(real, draft))) requireFree(target);
    await rename(draft, real);
    syncFolder(dirname(real));
  } catch (cause) {
    if (existsSync(draft)) await rm(draft);
    if (cause instanceof LoricaError) throw cause;
    const reason = errorMessage(cause).replace(draft, out);
    throw new LoricaError("WRITE_FAILED", `cannot write ${out}: ${reason}`, undefined, { cause });
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, abandon);
  }
}

/** An agent must not choose where its own words are written, such as into a start-up file that does not exist yet. */
async function refuseAgentsLink(home: string, link: string, real: string): Promise<void> {
  if (!(await import("../../policy/constitution/store.js")).wasWritable(home, link)) return;
  throw new LoricaError(
    "WRITE_FAILED",
    `${link} is a link that an agent could have made, and this would write ${real}`,
    "remove the link or, if you meant that file, give its own path",
  );
}

/** The keys that people keep outside LORICA_HOME: a moved key file, a wallet, a key backup. */
function holdsKeys(real: string): boolean {
  const moved = process.env.LORICA_VAULT_KEY;
  if (!entryAt(real)?.isFile()) return false;
  if (moved && tracePath(resolve(moved)).real === real) return true;
  try {
    return (
      readPart(real, KEY_BACKUP_START.length).toString() === KEY_BACKUP_START || Boolean(readWallet(real))
    );
  } catch {
    return false;
  }
}

/** In large pieces, since each is a write of its own. */
async function* ended(lines: Lines): AsyncIterable<string> {
  let piece = "";
  for await (const line of lines) {
    piece += `${line}\n`;
    if (piece.length < 65_536) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}
