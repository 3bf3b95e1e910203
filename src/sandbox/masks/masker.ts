// Replaces the secrets in a file's content with placeholders, and puts them back into an edited version. All
// content here has one character for each byte, so a file's encoding and line endings are preserved.
import { createHmac } from "node:crypto";
import type { TextSpan } from "../../base/secrets.js";
import { FILE_BYTES_MAX, rawToBytes } from "../workspace/raw-paths.js";
import type { SecretFormat } from "./secret-files.js";
import { findEvidentSpans, findSecretSpans } from "./secret-spans.js";

const PLACEHOLDER = /lorica-masked-[\da-f]{24}|0000deadc0de[\da-f]{20,}|LoricaMasked[\da-f]{9,}A={1,2}/g;
const WHOLE_PLACEHOLDER = new RegExp(`^(?:${PLACEHOLDER.source})$`);
const FIXED_SIZE_CHARACTERS_MAX = 256;

/** Why an edited version cannot replace the real file. */
export type UnmaskFault = "drops-secret" | "exposes-secret" | "foreign-placeholder";

interface ScannedContent {
  readonly text: string;
  readonly spans: readonly TextSpan[];
  encode(text: string): string;
}

/** Decodes UTF-16 if there is a byte order mark, and finds the secrets. `encode` reverses the decoding. */
function scan(content: string, format: SecretFormat, find = findSecretSpans): ScannedContent {
  const isUtf16 = /^(?:\xff\xfe|\xfe\xff)/.test(content) && content.length % 2 === 0;
  const inOrder = (bytes: Buffer): Buffer => (content.startsWith("\xfe") ? bytes.swap16() : bytes);
  const text = isUtf16 ? inOrder(rawToBytes(content).subarray(2)).toString("utf16le") : content;
  const encode = (changed: string): string =>
    isUtf16 ? content.slice(0, 2) + inOrder(Buffer.from(changed, "utf16le")).toString("latin1") : changed;
  // A byte order mark in front of other text must not hide that text's secrets.
  if (isUtf16 && find(content.slice(2).replace(/^.*\0.*$/gm, ""), format).length > 0)
    return { text, encode, spans: [[0, text.length]] };
  if (!text.includes("\0")) return { text, encode, spans: find(text, format) };
  // No part of a binary file is known to be harmless, so all of it is masked. The exception for ZIP archives
  // is for Keynote's `.key` files.
  const isSecret = format !== "account" && !content.startsWith("PK\x03\x04");
  return { text, encode, spans: isSecret ? [[0, text.length]] : [] };
}

/** Returns the distinct secrets in a file. Placeholders do not count as secrets. */
export function findFileSecrets(content: string, format: SecretFormat): string[] {
  const { text, spans } = scan(content, format);
  return [...new Set(spans.map((span) => text.slice(...span)))].filter(
    (value) => !WHOLE_PLACEHOLDER.test(value),
  );
}

export function hasPlaceholder(content: string): boolean {
  return content.search(PLACEHOLDER) >= 0;
}

/**
 * Masks and unmasks file content. A secret gets the same placeholder in every file and every run, so settings
 * that must match still do.
 */
export class Masker {
  /** No agent can read `key`, so an agent cannot compute the placeholder of a guessed secret. */
  constructor(private readonly key: Buffer) {}

  /** A keyed hash of the parts, in hex. */
  digest(...parts: string[]): string {
    return createHmac("sha256", this.key).update(JSON.stringify(parts)).digest("hex");
  }

  /**
   * A hex or padded Base64 value gets a placeholder with the same length and alphabet, because programs check
   * the size of such keys when they start.
   */
  placeholderFor(value: string): string {
    const digest = this.digest("placeholder", value);
    const fill = (start: string, end: string): string =>
      start.padEnd(value.length - end.length, digest) + end;
    if (value.length <= FIXED_SIZE_CHARACTERS_MAX) {
      if (/^[\da-f]{32,}$/i.test(value)) return fill("0000deadc0de", "");
      const padding = /^[\w+/-]{22,}(={1,2})$/.exec(value)?.[1];
      if (padding) return fill("LoricaMasked", `A${padding}`);
    }
    return `lorica-masked-${digest.slice(0, 24)}`;
  }

  /** Replaces every secret, except those for which `isKnown` says that the agent has them anyway. */
  mask(content: string, format: SecretFormat, isKnown: (value: string) => boolean = () => false): string {
    const { text, spans, encode } = scan(content, format);
    let [result, done] = ["", 0];
    for (const [start, end] of spans) {
      const value = text.slice(start, end);
      if (WHOLE_PLACEHOLDER.test(value) || isKnown(value)) continue;
      result += text.slice(done, start) + this.placeholderFor(value);
      done = end;
    }
    return encode(result + text.slice(done));
  }

  /**
   * Puts the secrets of `real` back into `edited`, which is the agent's changed version of the masked text
   * `shown`.
   *
   * Returns a fault unless all of these hold:
   * - The result contains no new placeholder.
   * - Each secret is only in places where the next run will mask it again. Otherwise an agent could move a
   *   placeholder to a harmless-looking setting, and read the secret there in its next run.
   * - No secret is missing, unless `mayDrop` is set.
   */
  unmask(
    { real, shown, edited }: { real: string; shown: string; edited: string },
    format: SecretFormat,
    mayDrop = false,
  ): { content: string } | { fault: UnmaskFault } {
    const secrets = new Map(
      findFileSecrets(real, format).map((value) => [this.placeholderFor(value), value]),
    );
    const [realText, shownText] = [scan(real, format).text, scan(shown, format).text];
    const { text, encode } = scan(edited, format);
    const missing = new Set(shownText.match(PLACEHOLDER)?.filter((placeholder) => secrets.has(placeholder)));
    const existingPlaceholders = new Set(realText.match(PLACEHOLDER));
    // Git sends a login to the host on the same line, so in git config a placeholder must be on an unchanged
    // line.
    const shownLines = new Set(shownText.split("\n"));
    if (format === "git" && text.split("\n").some((line) => hasPlaceholder(line) && !shownLines.has(line)))
      return { fault: "exposes-secret" };

    const filled: TextSpan[] = [];
    const onChangedLines: TextSpan[] = [];
    let line = { end: -1, isChanged: false };
    let [result, done] = ["", 0];
    for (const { 0: placeholder, index } of text.matchAll(PLACEHOLDER)) {
      if (existingPlaceholders.has(placeholder) && !secrets.has(placeholder)) continue;
      const value = secrets.get(placeholder);
      if (value === undefined) return { fault: "foreign-placeholder" };
      missing.delete(placeholder);
      result += text.slice(done, index) + value;
      const span: TextSpan = [result.length - value.length, result.length];
      if (index > line.end) {
        const end = text.includes("\n", index) ? text.indexOf("\n", index) : text.length;
        line = { end, isChanged: !shownLines.has(text.slice(text.lastIndexOf("\n", index) + 1, end)) };
      }
      filled.push(span);
      if (line.isChanged) onChangedLines.push(span);
      if (result.length > FILE_BYTES_MAX) return { fault: "exposes-secret" };
      done = index + placeholder.length;
    }
    if (missing.size > 0 && !mayDrop) return { fault: "drops-secret" };
    const content = encode(result + text.slice(done));
    const rescanned = scan(content, format);
    const evident = scan(content, format, findEvidentSpans).spans;
    // Each secret must be a whole masked value. If it were part of a value, or just a repetition on a line
    // that the agent changed, the outcome could depend on the secret's characters and so leak them. The size
    // is checked because the next run would not search a larger file.
    const staysMasked =
      content.length <= FILE_BYTES_MAX &&
      rescanned.text === result + text.slice(done) &&
      includesAll(rescanned.spans, filled) &&
      includesAll(evident, onChangedLines) &&
      !mayOverlap(addedSecrets(shown, edited, format), rescanned.text, withoutAny(filled, evident));
    return staysMasked ? { content } : { fault: "exposes-secret" };
  }
}

function includesAll(spans: readonly TextSpan[], wanted: readonly TextSpan[]): boolean {
  return withoutAny(wanted, spans).length === 0;
}

function withoutAny(spans: readonly TextSpan[], unwanted: readonly TextSpan[]): TextSpan[] {
  const ends = new Map(unwanted);
  return spans.filter(([start, end]) => ends.get(start) !== end);
}

function addedSecrets(shown: string, edited: string, format: SecretFormat): string[] {
  const earlier = new Set(findFileSecrets(shown, format));
  return findFileSecrets(edited, format).filter((value) => !earlier.has(value));
}

/**
 * True if one of `values` could match across the edge of a repeated secret, whatever that secret is. Without
 * this check, an agent could add the value `NOTE=a`, and learn from the outcome whether the secret after
 * `NOTE=` begins with that letter.
 */
function mayOverlap(values: readonly string[], text: string, repetitions: readonly TextSpan[]): boolean {
  const neighbours = new Set(
    repetitions.flatMap(([start, end]) => [...text.charAt(start - 1), ...text.charAt(end)]),
  );
  return values.some((value) => [...neighbours].some((character) => value.includes(character)));
}
