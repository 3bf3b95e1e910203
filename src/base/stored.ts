// The JSON that Lorica stores. It carries its format's version, so that a later one is never taken for damage.
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { ErrorCode } from "./error-codes.js";
import { errorCode, errorMessage, LoricaError } from "./errors.js";

const CHECKSUM = /,"checksum":"([0-9a-f]{64})"}$/;

export interface StoredFormat<Content> {
  readonly version: number;
  /** Of the error for a damaged file. */
  readonly code: ErrorCode;
  /** The next step for a damaged file. */
  readonly cure: string;
  /** It was written by `checkedJson`. */
  readonly hasChecksum?: true;
  /** In place of `JSON.parse`. */
  readonly parse?: (text: string) => ReturnType<typeof JSON.parse>;
  /** To throw counts as no. */
  readonly isWhole?: (content: Content) => unknown;
}

export function refuseLater(what: string, found: unknown, known = 1): void {
  if (typeof found !== "number" || found <= known) return;
  const message = `${what} is from a later Lorica: its format has version ${found}`;
  throw new LoricaError("FORMAT_VERSION", message, "upgrade Lorica");
}

/** The content, without its version. Undefined if there is no such file. */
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
    const hint = `check its owner and permissions, or else ${format.cure}`;
    throw new LoricaError(format.code, `cannot read ${path}: ${errorMessage(cause)}`, hint, { cause });
  }
}

export function parseStored<Content>(path: string, text: string, format: StoredFormat<Content>): Content {
  const sum = CHECKSUM.exec(text);
  if (sum && sum[1] !== hash("sha256", text.slice(0, sum.index))) throw damagedFile(path, format);
  let found: unknown;
  try {
    const { version, ...content } = (format.parse ?? JSON.parse)(text);
    const isChecked = sum || !format.hasChecksum;
    if (version === format.version && isChecked && (!format.isWhole || format.isWhole(content)))
      return content;
    found = version;
  } catch {
    // A parser's message may quote the file, which may be secret.
  }
  refuseLater(path, found, format.version);
  throw damagedFile(path, format);
}

export function damagedFile(
  path: string,
  { code, cure }: Pick<StoredFormat<never>, "code" | "cure">,
): LoricaError {
  return new LoricaError(code, `${path} is damaged`, cure);
}

/** JSON that ends in its own checksum, for a file in which one wrong byte would do harm and still parse. */
export function checkedJson({ version }: StoredFormat<never>, content: object): string {
  const open = JSON.stringify({ version, ...content }).slice(0, -1);
  return `${open},"checksum":"${hash("sha256", open)}"}`;
}
