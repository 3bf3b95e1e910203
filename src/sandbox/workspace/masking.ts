// Replaces a file's secrets with placeholders, and puts them back into an edited version.
// All content here has one character for each byte, so a file's encoding and line ends pass through unchanged.
import { createHmac } from "node:crypto";
import type { Span } from "../../base/secrets.js";
import { bytesOf, FILE_BYTES_MAX } from "./raw.js";
import type { SecretFormat } from "./secret-files.js";
import { evidentSpans, secretSpans } from "./secret-spans.js";

const PLACEHOLDER = /lorica-masked-[\da-f]{24}|0000deadc0de[\da-f]{20,}|LoricaMasked[\da-f]{9,}A={1,2}/g;
const WHOLE_PLACEHOLDER = new RegExp(`^(?:${PLACEHOLDER.source})$`);
const FIXED_SIZE_CHARACTERS_MAX = 256;

/** Why an edited version cannot take the real file's place. */
export type UnmaskFault = "drops-secret" | "exposes-secret" | "foreign-placeholder";

interface Reading {
  readonly text: string;
  readonly spans: readonly Span[];
  encode(text: string): string;
}

function read(content: string, format: SecretFormat, find = secretSpans): Reading {
  const isUtf16 = /^(?:\xff\xfe|\xfe\xff)/.test(content) && content.length % 2 === 0;
  const inOrder = (bytes: Buffer): Buffer => (content.startsWith("\xfe") ? bytes.swap16() : bytes);
  const text = isUtf16 ? inOrder(bytesOf(content).subarray(2)).toString("utf16le") : content;
  const encode = (changed: string): string =>
    isUtf16 ? content.slice(0, 2) + inOrder(Buffer.from(changed, "utf16le")).toString("latin1") : changed;
  if (!text.includes("\0")) return { text, encode, spans: find(text, format) };
  // Nothing in a binary file can be told to be harmless. Keynote's `.key` files are ZIP archives, and no keys.
  const isSecret = format !== "account" && !content.startsWith("PK\x03\x04");
  return { text, encode, spans: isSecret ? [[0, text.length]] : [] };
}

/** The distinct secrets in a file. A placeholder is none. */
export function secretsIn(content: string, format: SecretFormat): string[] {
  const { text, spans } = read(content, format);
  return [...new Set(spans.map((span) => text.slice(...span)))].filter(
    (value) => !WHOLE_PLACEHOLDER.test(value),
  );
}

export function hasPlaceholder(content: string): boolean {
  return content.search(PLACEHOLDER) >= 0;
}

/** A secret has the same placeholder in every file and run, so settings that must agree still do. */
export class Masker {
  /** Without `key`, which no agent can read, a placeholder cannot be tested against a guess. */
  constructor(private readonly key: Buffer) {}

  /** A keyed hash of the parts, in hex. */
  digest(...parts: string[]): string {
    return createHmac("sha256", this.key).update(JSON.stringify(parts)).digest("hex");
  }

  /** Programs check the size of a key in hex or Base64 as they start, so such a one keeps its form. */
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

  /** Replaces every secret but those that `isKnown` says the agent has anyway. */
  mask(content: string, format: SecretFormat, isKnown: (value: string) => boolean = () => false): string {
    const { text, spans, encode } = read(content, format);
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
   * Puts the secrets of `real` into `edited`, a changed version of `shown`. The result holds no new placeholder, has
   * each secret only where the next run will mask it again, and lacks none unless `mayDrop` is set.
   */
  unmask(
    { real, shown, edited }: { real: string; shown: string; edited: string },
    format: SecretFormat,
    mayDrop = false,
  ): { content: string } | { fault: UnmaskFault } {
    const secrets = new Map(secretsIn(real, format).map((value) => [this.placeholderFor(value), value]));
    const [realText, shownText] = [read(real, format).text, read(shown, format).text];
    const { text, encode } = read(edited, format);
    const missing = new Set(shownText.match(PLACEHOLDER)?.filter((placeholder) => secrets.has(placeholder)));
    const old = new Set(realText.match(PLACEHOLDER));
    // Git sends a login to the host beside it, so there a placeholder counts only on a line that is unchanged.
    const shownLines = new Set(shownText.split("\n"));
    if (format === "git" && text.split("\n").some((line) => hasPlaceholder(line) && !shownLines.has(line)))
      return { fault: "exposes-secret" };

    const filled: Span[] = [];
    const onChangedLines: Span[] = [];
    let line = { end: -1, isChanged: false };
    let [result, done] = ["", 0];
    for (const { 0: placeholder, index } of text.matchAll(PLACEHOLDER)) {
      if (old.has(placeholder) && !secrets.has(placeholder)) continue;
      const value = secrets.get(placeholder);
      if (value === undefined) return { fault: "foreign-placeholder" };
      missing.delete(placeholder);
      result += text.slice(done, index) + value;
      const span: Span = [result.length - value.length, result.length];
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
    const again = read(content, format);
    const evident = read(content, format, evidentSpans).spans;
    // Each secret must be a whole value. As a part of one, or as a mere repetition on a line of the agent's, the
    // verdict could depend on how the secret is spelled. A file that is too large would not be searched at all.
    const isHidden =
      content.length <= FILE_BYTES_MAX &&
      again.text === result + text.slice(done) &&
      includesAll(again.spans, filled) &&
      includesAll(evident, onChangedLines) &&
      !mayOverlap(addedSecrets(shown, edited, format), again.text, withoutAny(filled, evident));
    return isHidden ? { content } : { fault: "exposes-secret" };
  }
}

function includesAll(spans: readonly Span[], wanted: readonly Span[]): boolean {
  return withoutAny(wanted, spans).length === 0;
}

function withoutAny(spans: readonly Span[], unwanted: readonly Span[]): Span[] {
  const ends = new Map(unwanted);
  return spans.filter(([start, end]) => ends.get(start) !== end);
}

function addedSecrets(shown: string, edited: string, format: SecretFormat): string[] {
  const earlier = new Set(secretsIn(shown, format));
  return secretsIn(edited, format).filter((value) => !earlier.has(value));
}

/**
 * Whether one of `values` could match across an edge of a repeated secret, however that is spelled. Otherwise an agent
 * could add the value `NOTE=a`, and learn from the verdict whether the secret after `NOTE=` begins with that letter.
 */
function mayOverlap(values: readonly string[], text: string, repetitions: readonly Span[]): boolean {
  const neighbours = new Set(
    repetitions.flatMap(([start, end]) => [...text.charAt(start - 1), ...text.charAt(end)]),
  );
  return values.some((value) => [...neighbours].some((character) => value.includes(character)));
}
