// Reads Lorica's JSON state files. Each stores its format version, so that a file from a newer Lorica is
// never mistaken for a damaged one.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { ErrorCode } from "./error-codes.js";
import { errorCode, errorMessage, LoricaError } from "./errors.js";

const CHECKSUM = /,"checksum":"([0-9a-f]{64})"}$/;

/** Describes one kind of state file: its version, how to validate it, and what to report if it is damaged. */
export interface StoredFormat<Content> {
  readonly version: number;
  /** The error code for a damaged or unreadable file. */
  readonly code: ErrorCode;
  /** The hint that tells the user how to recover from a damaged file. */
  readonly remedy: string;
  /** Set if the file is written by `stringifyWithChecksum`, and so must have a checksum. */
  readonly hasChecksum?: true;
  /** A parser to use instead of `JSON.parse`. */
  readonly parse?: (text: string) => ReturnType<typeof JSON.parse>;
  /** Validates the content. A falsy result or an exception means that the file is damaged. */
  readonly isValid?: (content: Content) => unknown;
}

/**
 * Throws `FORMAT_VERSION` if the version `found` is newer than `known`. `what` names the file in the message.
 */
export function rejectNewerVersion(what: string, found: unknown, known = 1): void {
  if (typeof found !== "number" || found <= known) return;
  const message = `${what} is from a later Lorica: its format has version ${found}`;
  throw new LoricaError("FORMAT_VERSION", message, "upgrade Lorica");
}

/**
 * Reads and validates a state file. Returns its content without `version`, or undefined if there is no such
 * file.
 */
export function readStored<Content>(
  path: string,
  format: StoredFormat<Content>,
  read = (file: string): string => readFileSync(file, "utf8"),
): Content | undefined {
  try {
    return parseStored(path, read(path), format);
  } catch (cause) {
    if (cause instanceof LoricaError) throw cause;
    if (errorCode(cause) === "ENOENT") return undefined;
    const hint = `check its owner and permissions, or else ${format.remedy}`;
    throw new LoricaError(format.code, `cannot read ${path}: ${errorMessage(cause)}`, hint, { cause });
  }
}

/** Like `readStored`, for text that is already in memory. `path` is used only in errors. */
export function parseStored<Content>(path: string, text: string, format: StoredFormat<Content>): Content {
  const sum = CHECKSUM.exec(text);
  if (sum && sum[1] !== hash("sha256", text.slice(0, sum.index))) throw damagedFileError(path, format);
  let found: unknown;
  try {
    const { version, ...content } = (format.parse ?? JSON.parse)(text);
    const isChecked = sum || !format.hasChecksum;
    if (version === format.version && isChecked && (!format.isValid || format.isValid(content)))
      return content;
    found = version;
  } catch {
    // The parser's error is dropped, because it may quote the file, which may be secret.
  }
  rejectNewerVersion(path, found, format.version);
  throw damagedFileError(path, format);
}

export function damagedFileError(
  path: string,
  { code, remedy }: Pick<StoredFormat<never>, "code" | "remedy">,
): LoricaError {
  return new LoricaError(code, `${path} is damaged`, remedy);
}

/** Writes JSON that ends with its own checksum. Use it where one wrong byte could do harm and still parse. */
export function stringifyWithChecksum({ version }: StoredFormat<never>, content: object): string {
  const open = JSON.stringify({ version, ...content }).slice(0, -1);
  return `${open},"checksum":"${hash("sha256", open)}"}`;
}
