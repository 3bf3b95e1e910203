import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type YAMLError,
} from "yaml";
import type { LoricaError } from "../../base/errors.js";
import { JsonNumber, stringifyExact } from "../../base/exact-json.js";
import { normalizeNumber } from "../../base/exact-number.js";
import { redactText } from "../../base/secrets.js";
import { refuseLater } from "../../base/stored.js";
import { invalid } from "./errors.js";
import { fullKey, isSettingKey, KEYS, keysIn, type SettingKey } from "./keys.js";
import type { FileSetting, Source } from "./model.js";
import { suggestKey } from "./suggest.js";

// The format has a fixed depth, so an alias repeats at most one list and nothing grows exponentially.
const ALIASES_MAX = 100;
/** Characters that make an editor or a terminal show other lines than the parser reads. */
const MISLEADING = /\r(?!\n)|[^\P{Cc}\t\r\n]|[\u2028\u2029]/u;
/** Text pasted from a page. In `deny: [.env, keys]`, a no-break space would become part of the second name. */
const FALSE_SPACE = /(?<![\p{L}\p{N}])\u00a0|\u00a0(?![\p{L}\p{N}])/u;
const DECIMAL = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;
const FENCE = /^\ufeff?```/m;
const QUOTE_IT = 'put quotes around a value that starts with *, [, {, !, @ or %, as in "*.example.com"';

/** Checks a file's layout and keys, and lists its values. Without `mayQuote`, no error repeats its text. */
export function parseSettings(source: Source, { mayQuote }: { mayQuote: boolean }): FileSetting[] {
  try {
    return new SettingsReader(source, mayQuote).read();
  } catch (error) {
    if (!(error instanceof RangeError)) throw error; // The YAML parser has no bound but the stack.
    throw invalid(`${source.path}: it is nested too deep`, "look for a line with many colons or dashes");
  }
}

class SettingsReader {
  private readonly lines = new LineCounter();
  private readonly document: ReturnType<typeof parseDocument>;
  private readonly settings: FileSetting[] = [];
  private aliases = 0;

  constructor(
    private readonly source: Source,
    private readonly mayQuote: boolean,
  ) {
    this.document = parseDocument(source.text, {
      lineCounter: this.lines,
      prettyErrors: false,
      uniqueKeys: false,
    });
  }

  read(): FileSetting[] {
    const misleading = this.source.text.search(MISLEADING);
    if (misleading >= 0) {
      throw this.fault(
        misleading,
        "this line holds a control character",
        "save the file as UTF-8, with LF or CRLF",
      );
    }
    const uncommented = this.source.text.replace(/#.*/g, (comment) => " ".repeat(comment.length));
    const falseSpace = uncommented.search(FALSE_SPACE);
    if (falseSpace >= 0)
      throw this.fault(falseSpace, "this line holds a no-break space", "type a plain space in its place");
    const fence = uncommented.search(FENCE);
    if (fence >= 0) throw this.fault(fence, "this line is Markdown's, not YAML", "take out the lines of ```");
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error) throw this.syntaxFault(error);
    // A later version's keys would be called unknown.
    if (isMap(this.document.contents)) refuseLater(this.source.path, this.document.get("version"));
    this.readSection("", this.document.contents);
    return this.settings;
  }

  /** `owner` is the name that the user chose for a section on the way here. */
  private readSection(section: string, node: unknown, owner?: string): void {
    const known = keysIn(section);
    const shown = section.replace("*", () => (this.mayQuote && owner) || "NAME");
    const example = known.includes("*") ? "a name, and its keys under it" : known.join(", ");
    for (const [name, keyNode, value] of this.pairs(node, shown || "the file", example)) {
      if (known.includes("*")) {
        if (isEmpty(value))
          throw this.fault(keyNode, "nothing stands under this name", "indent its keys below it");
        this.readSection(`${section}.*`, this.resolve(value), name);
        continue;
      }
      if (!known.includes(name)) {
        const message = `unknown key${this.mayQuote ? ` "${name}"` : ""}${shown && ` in ${shown}`}`;
        throw this.fault(keyNode, message, suggestKey(section, name));
      }
      const key = fullKey(section, name);
      if (isSettingKey(key)) this.readSetting(key, this.resolve(value), owner);
      else this.readSection(key, this.resolve(value));
    }
  }

  private readSetting(key: SettingKey, node: unknown, owner: string | undefined): void {
    const { example } = KEYS[key];
    const { form } = KEYS[key].type;
    if (isEmpty(node) && !isTilde(node)) return;
    if (form === "mapping" || form === "documents") {
      for (const [name, keyNode, value] of this.pairs(node, key, example)) {
        const text = form === "mapping" ? this.text(key, value ?? keyNode, value) : this.json(keyNode, value);
        this.settings.push({ key, name, value: text, line: this.lineOf(keyNode) });
      }
      return;
    }
    if (form === "list" && !isSeq(node) && !isTilde(node)) {
      throw this.fault(
        node,
        `${key} must be a list`,
        `start each item with a dash and a space, as in: - ${example}`,
      );
    }
    for (const [index, item] of (form === "list" && isSeq(node) ? node.items : [node]).entries()) {
      this.settings.push({
        key,
        name: owner,
        index,
        value: this.text(key, item, item),
        line: this.lineOf(item),
      });
    }
  }

  private json(place: unknown, written: unknown): string {
    const node = this.resolve(written);
    if (!isMap(node)) throw this.fault(place, "a JSON Schema is wanted here", "start with `type: object`");
    visit(node, {
      Alias: (_, alias) => {
        throw this.fault(alias, "a schema cannot hold a YAML alias", "use $ref");
      },
      Map: (_, map) => void this.pairs(map, "", ""),
      Scalar: (role, scalar) => {
        if (role === "key" || typeof scalar.value !== "number" || !DECIMAL.test(scalar.source ?? "")) return;
        scalar.value = normalizeNumber(new JsonNumber(scalar.source ?? "")); // The parser has rounded it.
      },
    });
    return stringifyExact(node.toJS(this.document));
  }

  private pairs(
    node: unknown,
    what: string,
    example: string,
  ): [name: string, key: unknown, value: unknown][] {
    if (isEmpty(node)) return [];
    if (!isMap(node)) {
      const hint = `write \`key: value\` lines, with a space after the colon and no dash (${example})`;
      throw this.fault(node, `${what} must hold keys with values`, hint);
    }
    const seen = new Map<string, unknown>();
    return node.items.map(({ key, value }) => {
      if (!isScalar(key)) throw this.fault(key ?? node, "a key must be a plain word");
      const name = key.source ?? "";
      if (seen.has(name)) {
        throw this.fault(
          key,
          `duplicate key, first used on line ${this.lineOf(seen.get(name))}`,
          /^\d+$/.test(name) ? "a comma ends a value here; write a number as 2_000_000" : "merge the two",
        );
      }
      seen.set(name, key);
      return [name, key, value];
    });
  }

  /** The value as written, so that `1.10` and `no` stay as they are. A fault is reported at `place`. */
  private text(key: SettingKey, place: unknown, written: unknown): string {
    const node = this.resolve(written);
    if (isTilde(node))
      throw this.fault(place, "a bare ~ means nothing in YAML", 'write "~" for the home folder');
    if (isEmpty(node))
      throw this.fault(place, `a value is missing in ${key}`, "fill it in, or remove the line");
    if (!isScalar(node)) {
      const hint = isMap(node)
        ? "remove the space after the colon, or put quotes around the value"
        : QUOTE_IT;
      throw this.fault(place, `${key} takes plain values, such as ${KEYS[key].example}`, hint);
    }
    const [start = 0, end = 0] = node.range ?? [];
    // YAML joins an item that is indented too far to the one above, which would silently void both.
    if (node.type === "PLAIN" && this.source.text.slice(start, end).includes("\n")) {
      throw this.fault(
        node,
        "this value runs on into the next line",
        "line the items up, each after a dash and a space",
      );
    }
    return node.source ?? "";
  }

  private resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    if (++this.aliases > ALIASES_MAX) throw this.fault(node, `a file has at most ${ALIASES_MAX} aliases`);
    const target = node.resolve(this.document);
    if (!target) throw this.fault(node, "YAML reads a value that starts with * as an alias", QUOTE_IT);
    return target;
  }

  private syntaxFault({ code, message, pos: [offset] }: YAMLError): LoricaError {
    const line = this.source.text.split("\n")[this.lineOf(offset) - 1] ?? "";
    if (code === "TAB_AS_INDENT" || /^ *\t/.test(line)) {
      return this.fault(offset, "YAML does not allow tabs for indentation", "indent with spaces");
    }
    if (code === "MULTIPLE_DOCS")
      return this.fault(offset, "a second document starts here", "remove the --- line");
    const cause = this.mayQuote ? redactText(message, []) : code.toLowerCase().replaceAll("_", " ");
    const hint = /[-:,[] *[*[{!@%]/.test(line)
      ? QUOTE_IT
      : "check the indentation, colons and quotes up to here";
    return this.fault(offset, `this is not valid YAML (${cause})`, hint);
  }

  /** `place` is a node or an offset. */
  private lineOf(place: unknown): number {
    const offset = isNode(place) ? place.range?.[0] : place;
    return this.lines.linePos(typeof offset === "number" ? offset : 0).line;
  }

  private fault(place: unknown, message: string, hint?: string): LoricaError {
    return invalid(`${this.source.path}:${this.lineOf(place)}: ${message}`, hint);
  }
}

function isEmpty(node: unknown): boolean {
  return node === null || (isScalar(node) && node.value === null);
}

function isTilde(node: unknown): boolean {
  return isScalar(node) && node.value === null && node.source === "~";
}
