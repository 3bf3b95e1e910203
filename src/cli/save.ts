import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, rmSync, statSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { errorMessage, LoricaError } from "../errors.js";
import { syncFolder } from "../files.js";
import { agentFolder, resolveHome } from "../home.js";
import { readWallet } from "../keys/index.js";
import { entryAt, isWithin, tracePath } from "../paths.js";
import { readPart } from "../streams.js";
import { printableJson } from "../words.js";
import { print } from "./output.js";

export const OWNER_ONLY = 0o600;

/** A draft that is left behind might hold memories in the clear. */
const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const KEY_BACKUP_START = '{"format":"lorica-key-backup"';

type Lines = AsyncIterable<string> | readonly string[];

/** Writes what `--out` asks for: a file, or stdout for `-`. */
export function save(out: string, lines: Lines, mode = 0o666): Promise<void> {
  return out === "-" ? printLines(lines) : saveFile(out, ended(lines), mode);
}

async function printLines(lines: Lines): Promise<void> {
  for await (const line of lines) {
    print(printableJson(line));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

/** A file is replaced only by a whole new one. A pipe or a device is written as it is. */
export async function saveFile(
  out: string,
  pieces: AsyncIterable<string | Uint8Array>,
  mode: number,
): Promise<void> {
  const { real } = tracePath(out);
  const home = resolveHome();
  if (isWithin(real, tracePath(existsSync(real) ? home : agentFolder(home, "")).real))
    throw new LoricaError(
      "WRITE_FAILED",
      `${out} lies among Lorica's own keys and ledgers`,
      "write it elsewhere",
    );
  if (holdsKeys(real))
    throw new LoricaError("WRITE_FAILED", `${out} holds keys, which would be lost`, "choose another name");
  const draft = `${real}.${randomUUID()}.tmp`;
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  try {
    if (statSync(out, { throwIfNoEntry: false })?.isFile() === false) return await writeFile(out, pieces);
    for (const signal of ENDING_SIGNALS) process.once(signal, abandon);
    await writeFile(draft, pieces, { flag: "wx", mode, flush: true });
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
