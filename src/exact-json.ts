// JSON whose numbers keep their text. `JSON.parse` rounds 1234567890123456789, and Node 20 has no `JSON.rawJSON`.
// The built-in parser and writer still do all the work: such numbers pass through them as tagged strings.

/** A number that JavaScript would not write back as it was given, such as 1234567890123456789, 1.0, 1e400 or -0. */
export class JsonNumber {
  constructor(readonly text: string) {}

  /** The nearest double, for code that needs no more. Use `stringifyExact` to keep the text. */
  toJSON(): number {
    return Number(this.text);
  }

  toString(): string {
    return this.text;
  }
}

export type Replacer = (key: string, value: unknown) => unknown;

/** Like `JSON.parse`, but a number whose text would change becomes a `JsonNumber`. */
// biome-ignore lint/suspicious/noExplicitAny: it stands in for JSON.parse, and has its type.
export function parseExact(text: string): any {
  const parsed = JSON.parse(text);
  if (fragileNumbersIn(text).next().done) return parsed;
  const tag = new NumberTag();
  return tag.revive(JSON.parse(tag.hide(text)));
}

/** Like `JSON.parse`, but an integer that a double would round becomes a `JsonNumber`. It suits records, whose floats are doubles. */
export function parseExactIntegers(text: string): ReturnType<typeof JSON.parse> {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return mapNumbers(parseExact(text), (number) =>
    /^-?\d{16,}$/.test(number.text) ? number : number.toJSON(),
  );
}

/** Like `JSON.stringify`, but a `JsonNumber` or a bigint is written with all its digits. `replacer` sees no `toJSON` of them. */
export function stringifyExact(value: unknown, replacer?: Replacer, indent?: number): string {
  let tag: NumberTag | undefined;
  const text = JSON.stringify(
    value,
    function (this: Record<string, unknown>, key, converted) {
      const original = typeof converted === "number" ? this[key] : converted;
      const given = original instanceof JsonNumber ? original : converted;
      const member = replacer ? replacer(key, given) : given;
      if (!(member instanceof JsonNumber) && typeof member !== "bigint") return member;
      tag ??= new NumberTag();
      return tag.stringFor(member);
    },
    indent,
  );
  return tag ? tag.reveal(text) : text;
}

/** A replacer under which the order of keys makes no difference. */
export function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isContainer(value) || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether it is an object or an array, as opposed to a scalar. */
export function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && !(value instanceof JsonNumber);
}

/** Parsed JSON with each `JsonNumber` converted. Parts that hold none are shared with `value`. */
export function mapNumbers<Value>(value: Value, convert: (number: JsonNumber) => unknown): Value {
  if (value instanceof JsonNumber) return convert(value) as Value;
  if (!isContainer(value)) return value;
  const members = Object.entries(value);
  const converted = members.map(([key, member]) => [key, mapNumbers(member, convert)]);
  if (converted.every(([, member], index) => member === members[index]?.[1])) return value;
  return (Array.isArray(value) ? converted.map(([, item]) => item) : Object.fromEntries(converted)) as Value;
}

/** Parsed JSON as `JSON.parse` would have given it. */
export function withDoubles<Value>(value: Value): Value {
  return mapNumbers(value, (number) => number.toJSON());
}

/**
 * Carries numbers through code that knows only doubles, as strings that start with a random tag. Whoever supplies the
 * JSON cannot guess the tag, so none of its strings is ever taken for a number.
 */
export class NumberTag {
  readonly #tag = `number-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;

  stringFor(number: JsonNumber | bigint): string {
    return `${this.#tag}${number}`;
  }

  numberIn(value: unknown): JsonNumber | undefined {
    const isTagged = typeof value === "string" && value.startsWith(this.#tag);
    return isTagged ? new JsonNumber(value.slice(this.#tag.length)) : undefined;
  }

  /** The same text with a tagged string for each number whose text would change. */
  hide(json: string): string {
    let hidden = "";
    let copied = 0;
    for (const { 0: number, index } of fragileNumbersIn(json)) {
      hidden += `${json.slice(copied, index)}"${this.#tag}${number}"`;
      copied = index + number.length;
    }
    return hidden + json.slice(copied);
  }

  /** The reverse of `hide`. It also reaches JSON that has since been quoted inside a string, and leaves no tag behind. */
  reveal(json: string): string {
    if (!json.includes(this.#tag)) return json;
    return json.replace(new RegExp(`(\\\\?")${this.#tag}([-+.\\deE]+)\\1|${this.#tag}`, "g"), "$2");
  }

  /** Turns the tagged strings of parsed JSON into numbers, in place. It does not recurse, so any depth will do. */
  revive<Value>(value: Value): Value {
    const root = { value };
    const pending: object[] = [root];
    for (let holder = pending.pop(); holder; holder = pending.pop()) {
      const members = holder as Record<string, unknown>;
      for (const key of Object.keys(members)) {
        const member = members[key];
        const number = this.numberIn(member);
        if (number) members[key] = number;
        else if (isContainer(member)) pending.push(member);
      }
    }
    return root.value;
  }
}

/** The numbers outside strings that `JSON.parse` and `JSON.stringify` together would change. */
function* fragileNumbersIn(json: string): Generator<RegExpExecArray> {
  const next = /"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
  for (let match = next.exec(json); match; match = next.exec(json)) {
    if (match[0] === '"') next.lastIndex = endOfString(json, match.index);
    else if (String(Number(match[0])) !== match[0]) yield match;
  }
}

/** A regular expression would overflow its stack on a string with millions of escapes. */
function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (json[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return json.length;
}
