// Parses a YAML file that a person wrote and that grants access, such as a constitution or a profile. It refuses
// text that an editor would show differently from how it is read, and its errors give the line.
import { isMap, isNode, LineCounter, parseDocument, type YAMLError } from "yaml";
import type { LoricaError } from "../../base/errors.js";
import { redactText } from "../../base/secrets.js";
import { rejectNewerVersion } from "../../base/stored.js";
import type { PolicySource } from "./model.js";

/** Characters that make an editor or a terminal show different lines from those that the parser reads. */
const MISLEADING = /\r(?!\n)|[^\P{Cc}\t\r\n]|[\u2028\u2029]/u;
/**
 * A no-break space, as in text pasted from a web page. In `deny: [.env, keys]` it would become part of the
 * second name.
 */
const NO_BREAK_SPACE = /(?<![\p{L}\p{N}])\u00a0|\u00a0(?![\p{L}\p{N}])/u;
const FENCE = /^\ufeff?```/m;
export const QUOTE_HINT =
  'put quotes around a value that starts with *, [, {, !, @ or %, as in "*.example.com"';

/** Makes the error for a mistake in one kind of file. */
type InvalidFile = (message: string, hint?: string) => LoricaError;

/** Runs `read`, and reports an overflow of the parser's stack as a mistake in the file. */
export function unlessTooDeep<Result>(
  { path }: PolicySource,
  invalid: InvalidFile,
  read: () => Result,
): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw invalid(`${path}: it is nested too deep`, "look for a line with many colons or dashes");
  }
}

/** A file whose syntax is valid. Duplicate keys are left to the reader, which can say more about them. */
export class YamlFile {
  readonly document: ReturnType<typeof parseDocument>;
  /** Unless this is set, no error repeats any of the file's text. */
  protected readonly mayQuote: boolean;
  readonly #lines = new LineCounter();
  readonly #invalid: InvalidFile;

  constructor(
    protected readonly source: PolicySource,
    { mayQuote, invalid }: { mayQuote: boolean; invalid: InvalidFile },
  ) {
    this.mayQuote = mayQuote;
    this.#invalid = invalid;
    this.document = parseDocument(source.text, {
      lineCounter: this.#lines,
      prettyErrors: false,
      uniqueKeys: false,
    });
    const misleading = this.source.text.search(MISLEADING);
    if (misleading >= 0) {
      throw this.errorAt(
        misleading,
        "this line holds a control character",
        "save the file as UTF-8, with LF or CRLF",
      );
    }
    const uncommented = this.source.text.replace(/#.*/g, (comment) => " ".repeat(comment.length));
    const noBreakSpace = uncommented.search(NO_BREAK_SPACE);
    if (noBreakSpace >= 0)
      throw this.errorAt(noBreakSpace, "this line holds a no-break space", "type a plain space in its place");
    const fence = uncommented.search(FENCE);
    if (fence >= 0)
      throw this.errorAt(fence, "this line is a Markdown code fence, not YAML", "remove the lines of ```");
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error) throw this.#syntaxError(error);
    // The version is checked first. Otherwise a later format's keys would be reported as unknown.
    if (isMap(this.document.contents)) rejectNewerVersion(this.source.path, this.document.get("version"));
  }

  #syntaxError({ code, message, pos: [offset] }: YAMLError): LoricaError {
    const line = this.source.text.split("\n")[this.lineOf(offset) - 1] ?? "";
    if (code === "TAB_AS_INDENT" || /^ *\t/.test(line)) {
      return this.errorAt(offset, "YAML does not allow tabs for indentation", "indent with spaces");
    }
    if (code === "MULTIPLE_DOCS")
      return this.errorAt(offset, "a second document starts here", "remove the --- line");
    const cause = this.mayQuote ? redactText(message, []) : code.toLowerCase().replaceAll("_", " ");
    const hint = /[-:,[] *[*[{!@%]/.test(line)
      ? QUOTE_HINT
      : "check the indentation, colons and quotes up to here";
    return this.errorAt(offset, `this is not valid YAML (${cause})`, hint);
  }

  /** The line number of `place`, which is a YAML node or an offset in the text. */
  lineOf(place: unknown): number {
    const offset = isNode(place) ? place.range?.[0] : place;
    return this.#lines.linePos(typeof offset === "number" ? offset : 0).line;
  }

  errorAt(place: unknown, message: string, hint?: string): LoricaError {
    return this.#invalid(`${this.source.path}:${this.lineOf(place)}: ${message}`, hint);
  }
}
