// Splits a chain file into records as it streams in, so that a file of any size can be verified.
import { LoricaError } from "../../base/errors.js";

/**
 * The largest record that is read. It is far above what a ledger writes, because a file may be indented or
 * escaped.
 */
export const RECORD_CHARACTERS_MAX = 64 * 1024 * 1024;

interface FileEntry {
  readonly text: string;
  readonly line: number;
}

/**
 * Splits a UTF-8 chain file (a JSON array, one record, or JSON Lines) into records. For each chunk, it yields
 * the records that the chunk completes.
 */
export async function* splitChainFile(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<FileEntry[]> {
  const found: FileEntry[] = [];
  const splitter = new RecordSplitter((text, line) => found.push({ text, line }));
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (chunk?: Uint8Array): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw unreadableChain("it is not UTF-8 text");
    }
  };
  for await (const chunk of chunks) {
    splitter.push(decode(chunk));
    if (found.length > 0) yield found.splice(0);
  }
  splitter.push(decode());
  splitter.end();
}

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN = 0x7b;
const CLOSE = 0x7d;

type State = "start" | "lines" | "arrayStart" | "afterItem" | "afterComma" | "afterArray";

/** A state machine for the text between records. For `{`, the next state is the one after that record. */
const NEXT: Record<State, Record<string, State>> = {
  start: { "{": "lines", "[": "arrayStart" },
  lines: { "{": "lines" },
  arrayStart: { "{": "afterItem", "]": "afterArray" },
  afterItem: { ",": "afterComma", "]": "afterArray" },
  afterComma: { "{": "afterItem" },
  afterArray: {},
};

/** Finds where each record ends by counting braces. The parser validates the content later. */
class RecordSplitter {
  private state: State = "start";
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
    if (this.depth > 0)
      throw unreadableChain(`it ends inside the record that starts on line ${this.recordLine}`);
    if (!["start", "lines", "afterArray"].includes(this.state))
      throw unreadableChain("it ends before the closing ]");
  }

  private scanGap(text: string, at: number): number {
    const character = text.charAt(at);
    if (character === "\n") this.line++;
    if (" \t\r\n".includes(character)) return at + 1;
    const next = NEXT[this.state][character];
    if (!next) {
      const expected = Object.keys(NEXT[this.state]).join(" or ") || "nothing more";
      throw unreadableChain(`line ${this.line}: expected ${expected}, found ${JSON.stringify(character)}`);
    }
    this.state = next;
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
      const code = text.charCodeAt(at++);
      if (code === NEWLINE) this.line++;
      if (escaped) escaped = false;
      else if (code === QUOTE) inString = !inString;
      else if (inString) escaped = code === BACKSLASH;
      else if (code === OPEN) depth++;
      else if (code === CLOSE) depth--;
    }
    Object.assign(this, { depth, inString, escaped });
    this.record += text.slice(start, at);
    if (this.record.length > RECORD_CHARACTERS_MAX) {
      throw unreadableChain(
        `the record that starts on line ${this.recordLine} has over ${RECORD_CHARACTERS_MAX} characters`,
      );
    }
    if (depth === 0) this.onRecord(this.record, this.recordLine);
    return at;
  }
}

export function unreadableChain(reason: string): LoricaError {
  return new LoricaError(
    "CHAIN_UNREADABLE",
    reason,
    "a chain file is UTF-8 and holds a JSON array of records, one record, or JSON Lines; for SQLite use --db\n" +
      "a checkpoint goes after --checkpoint, and a report is for a browser or lorica verify",
  );
}
