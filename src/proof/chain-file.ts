import { isObject, parseJson } from "../capsule/index.js";
import { errorCode, errorMessage, LoricaError } from "../errors.js";
import type { ChainVerifier, Entry } from "./chain.js";

/** Well above what a ledger writes, as a file may be indented or escaped. */
export const RECORD_CHARACTERS_MAX = 64 * 1024 * 1024;

/** Feeds the verifier a UTF-8 chain file: a JSON array, one record or JSON Lines. Holds one record at a time. */
export async function readChainFile(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  verifier: ChainVerifier,
): Promise<void> {
  const splitter = new RecordSplitter((text, line) => verifier.add(() => entryOf(text, line)));
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw unreadable("it is not UTF-8 text");
    }
  };
  for await (const chunk of chunks) splitter.push(decode(chunk));
  splitter.push(decode());
  splitter.end();
}

/** JSON that no sealer writes, such as a duplicate key, is a fault of the chain. Broken JSON is the file's. */
function entryOf(text: string, line: number): Entry {
  try {
    const record = parseJson(text);
    return isObject(record) ? { record } : { flaw: "Record is malformed: it is not an object" };
  } catch (error) {
    if (errorCode(error) === "JSON_INVALID") return { flaw: `Record is malformed: ${errorMessage(error)}` };
    throw unreadable(`the record that starts on line ${line} is not JSON: ${errorMessage(error)}`);
  }
}

type Place = "start" | "lines" | "arrayStart" | "afterItem" | "afterComma" | "afterArray";

/** What may come between records. For `{`, the place is the one that follows the record. */
const NEXT: Record<Place, Record<string, Place>> = {
  start: { "{": "lines", "[": "arrayStart" },
  lines: { "{": "lines" },
  arrayStart: { "{": "afterItem", "]": "afterArray" },
  afterItem: { ",": "afterComma", "]": "afterArray" },
  afterComma: { "{": "afterItem" },
  afterArray: {},
};

/** Finds where each record ends, by its braces. What lies within them is for the parser to judge. */
class RecordSplitter {
  private place: Place = "start";
  private line = 1;
  private recordLine = 1;
  private record = "";
  private depth = 0;
  private inString = false;
  private escaped = false;

  constructor(private readonly onRecord: (text: string, line: number) => void) {}

  push(text: string): void {
    for (let at = 0; at < text.length; ) {
      at = this.depth > 0 ? this.scanRecord(text, at) : this.scanGap(text, at);
    }
  }

  end(): void {
    if (this.depth > 0) throw unreadable(`it ends inside the record that starts on line ${this.recordLine}`);
    if (!["start", "lines", "afterArray"].includes(this.place))
      throw unreadable("it ends before the closing ]");
  }

  private scanGap(text: string, at: number): number {
    const character = text.charAt(at);
    if (character === "\n") this.line++;
    if (" \t\r\n".includes(character)) return at + 1;
    const next = NEXT[this.place][character];
    if (!next) {
      const expected = Object.keys(NEXT[this.place]).join(" or ") || "nothing more";
      throw unreadable(`line ${this.line}: expected ${expected}, found ${JSON.stringify(character)}`);
    }
    this.place = next;
    if (character === "{") {
      this.depth = 1;
      this.record = "{";
      this.recordLine = this.line;
    }
    return at + 1;
  }

  private scanRecord(text: string, start: number): number {
    let { depth, inString, escaped } = this;
    let at = start;
    while (at < text.length && depth > 0) {
      const character = text[at++];
      if (character === "\n") this.line++;
      if (escaped) escaped = false;
      else if (character === '"') inString = !inString;
      else if (inString) escaped = character === "\\";
      else if (character === "{") depth++;
      else if (character === "}") depth--;
    }
    Object.assign(this, { depth, inString, escaped });
    this.record += text.slice(start, at);
    if (this.record.length > RECORD_CHARACTERS_MAX) {
      throw unreadable(
        `the record that starts on line ${this.recordLine} has over ${RECORD_CHARACTERS_MAX} characters`,
      );
    }
    if (depth === 0) this.onRecord(this.record, this.recordLine);
    return at;
  }
}

function unreadable(reason: string): LoricaError {
  return new LoricaError(
    "CHAIN_UNREADABLE",
    reason,
    "a chain file is UTF-8 and holds a JSON array of records, one record, or JSON Lines; for SQLite use --db",
  );
}
