// Reads the YAML of one policy file into a list of settings. It checks the layout and the names of keys; the
// values are checked when they are applied. Errors give the line and the likely fix.
import { isAlias, isMap, isScalar, isSeq, visit } from "yaml";
import { JsonNumber, stringifyExact } from "../../base/exact-json.js";
import { normalizeNumber } from "../../base/exact-number.js";
import { invalidPolicy } from "./errors.js";
import { fullKey, isSettingKey, KEYS, keysIn, type SettingKey } from "./keys.js";
import type { FileSetting, PolicySource } from "./model.js";
import { suggestKey } from "./suggest.js";
import { QUOTE_HINT, unlessTooDeep, YamlFile } from "./yaml-file.js";

// The format has a fixed depth, so an alias repeats at most one list and nothing grows exponentially.
const ALIASES_MAX = 100;
const DECIMAL = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;

/**
 * Checks a file's layout and keys, and lists its values. Unless `mayQuote` is set, no error repeats any of
 * the file's text.
 */
export function parseSettings(source: PolicySource, { mayQuote }: { mayQuote: boolean }): FileSetting[] {
  const read = (): FileSetting[] => new SettingsReader(source, { mayQuote, invalid: invalidPolicy }).read();
  return unlessTooDeep(source, invalidPolicy, read);
}

class SettingsReader extends YamlFile {
  private readonly settings: FileSetting[] = [];
  private aliases = 0;

  read(): FileSetting[] {
    this.readSection("", this.document.contents);
    return this.settings;
  }

  /** Reads the keys under `section`. `entryName` is the name that the user chose, as in `servers.NAME`. */
  private readSection(section: string, node: unknown, entryName?: string): void {
    const known = keysIn(section);
    const shown = section.replace("*", () => (this.mayQuote && entryName) || "NAME");
    const example = known.includes("*") ? "a name, and its keys under it" : known.join(", ");
    for (const [name, keyNode, value] of this.pairs(node, shown || "the file", example)) {
      if (known.includes("*")) {
        if (isEmpty(value))
          throw this.errorAt(keyNode, "this name has no keys under it", "indent its keys below it");
        this.readSection(`${section}.*`, this.resolve(value), name);
        continue;
      }
      if (!known.includes(name)) {
        const message = `unknown key${this.mayQuote ? ` "${name}"` : ""}${shown && ` in ${shown}`}`;
        throw this.errorAt(keyNode, message, suggestKey(section, name));
      }
      const key = fullKey(section, name);
      if (isSettingKey(key)) this.readSetting(key, this.resolve(value), entryName);
      else this.readSection(key, this.resolve(value));
    }
  }

  private readSetting(key: SettingKey, node: unknown, entryName: string | undefined): void {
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
      throw this.errorAt(
        node,
        `${key} must be a list`,
        `start each item with a dash and a space, as in: - ${example}`,
      );
    }
    for (const [index, item] of (form === "list" && isSeq(node) ? node.items : [node]).entries()) {
      this.settings.push({
        key,
        name: entryName,
        index,
        value: this.text(key, item, item),
        line: this.lineOf(item),
      });
    }
  }

  private json(place: unknown, written: unknown): string {
    const node = this.resolve(written);
    if (!isMap(node)) throw this.errorAt(place, "expected a JSON Schema", "start with `type: object`");
    visit(node, {
      Alias: (_, alias) => {
        throw this.errorAt(alias, "a schema cannot hold a YAML alias", "use $ref");
      },
      Map: (_, map) => void this.pairs(map, "", ""),
      Scalar: (role, scalar) => {
        if (role === "key" || typeof scalar.value !== "number" || !DECIMAL.test(scalar.source ?? "")) return;
        scalar.value = normalizeNumber(new JsonNumber(scalar.source ?? "")); // YAML rounded it to a double.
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
      throw this.errorAt(node, `${what} must hold keys with values`, hint);
    }
    const seen = new Map<string, unknown>();
    return node.items.map(({ key, value }) => {
      if (!isScalar(key)) throw this.errorAt(key ?? node, "a key must be a plain word");
      const name = key.source ?? "";
      if (seen.has(name)) {
        throw this.errorAt(
          key,
          `duplicate key, first used on line ${this.lineOf(seen.get(name))}`,
          /^\d+$/.test(name) ? "a comma ends a value here; write a number as 2_000_000" : "merge the two",
        );
      }
      seen.set(name, key);
      return [name, key, value];
    });
  }

  /**
   * Returns a scalar as it was written, so that `1.10` and `no` are not converted. Errors are reported at
   * `place`.
   */
  private text(key: SettingKey, place: unknown, written: unknown): string {
    const node = this.resolve(written);
    if (isTilde(node))
      throw this.errorAt(place, "a bare ~ means nothing in YAML", 'write "~" for the home folder');
    if (isEmpty(node))
      throw this.errorAt(place, `a value is missing in ${key}`, "fill it in, or remove the line");
    if (!isScalar(node)) {
      const hint = isMap(node)
        ? "remove the space after the colon, or put quotes around the value"
        : QUOTE_HINT;
      throw this.errorAt(place, `${key} takes plain values, such as ${KEYS[key].example}`, hint);
    }
    const [start = 0, end = 0] = node.range ?? [];
    // YAML joins an item that is indented too far to the one above it, and then neither would take effect.
    if (node.type === "PLAIN" && this.source.text.slice(start, end).includes("\n")) {
      throw this.errorAt(
        node,
        "this value runs on into the next line",
        "line the items up, each after a dash and a space",
      );
    }
    return node.source ?? "";
  }

  private resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    if (++this.aliases > ALIASES_MAX) throw this.errorAt(node, `a file has at most ${ALIASES_MAX} aliases`);
    const target = node.resolve(this.document);
    if (!target) throw this.errorAt(node, "YAML reads a value that starts with * as an alias", QUOTE_HINT);
    return target;
  }
}

function isEmpty(node: unknown): boolean {
  return node === null || (isScalar(node) && node.value === null);
}

function isTilde(node: unknown): boolean {
  return isScalar(node) && node.value === null && node.source === "~";
}
