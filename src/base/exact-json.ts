// Parses and writes JSON without changing its numbers. `JSON.parse` rounds 1234567890123456789, and Node 20
// has no `JSON.rawJSON`. The built-in parser and writer still do the work: such numbers pass through them as
// tagged strings.

/**
 * A number that JavaScript would not write back as it was given, such as 1234567890123456789, 1.0, 1e400 or
 * -0.
 */
export class JsonNumber {
  constructor(readonly text: string) {}

  /** The nearest double, for code that needs no more precision. Use `stringifyExact` to keep the text. */
  toJSON(): number {
    return Number(this.text);
  }

  toString(): string {
    return this.text;
  }
}

export type JsonReplacer = (key: string, value: unknown) => unknown;

/**
 * The most `JsonNumber`s allowed in one message from an agent. Each costs some microseconds, so millions
 * would keep the warden busy for seconds.
 */
export const AGENT_NUMBERS_MAX = 500_000;

/**
 * Like `JSON.parse`, but a number whose text would change becomes a `JsonNumber`. Throws a `RangeError` if
 * there are more than `numbersMax` of those.
 */
// biome-ignore lint/suspicious/noExplicitAny: it stands in for JSON.parse, and has its type.
export function parseExact(text: string, numbersMax = Number.POSITIVE_INFINITY): any {
  const parsed = JSON.parse(text);
  let tag: NumberTag | undefined;
  let count = 0;
  const hidden = replaceFragileNumbers(text, (number) => {
    if (++count > numbersMax)
      throw new RangeError(`it has over ${numbersMax} numbers that a double would change`);
    tag ??= new NumberTag();
    return `"${tag.stringFor(number)}"`;
  });
  return tag ? tag.revive(JSON.parse(hidden)) : parsed;
}

/**
 * Like `JSON.parse`, but an integer that a double would round becomes a `JsonNumber`. Use it for records,
 * whose floats are doubles anyway.
 */
export function parseExactIntegers(text: string): ReturnType<typeof JSON.parse> {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return mapNumbers(parseExact(text), (number) =>
    /^-?\d{16,}$/.test(number.text) ? number : number.toJSON(),
  );
}

/**
 * Like `JSON.stringify`, but a `JsonNumber` or a bigint is written with all its digits. `replacer` receives
 * the `JsonNumber` itself, not the result of its `toJSON`.
 */
export function stringifyExact(value: unknown, replacer?: JsonReplacer, indent?: number): string {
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

/** A replacer that sorts object keys, so that equal objects give equal text. */
export function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isContainer(value) || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** True for a JSON object or array. A `JsonNumber` counts as a scalar. */
export function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && !(value instanceof JsonNumber);
}

/** True if the value has more than `levels` objects or arrays inside one another. */
export function isNestedBeyond(value: unknown, levels: number): boolean {
  return (
    isContainer(value) &&
    (levels <= 0 || Object.values(value).some((member) => isNestedBeyond(member, levels - 1)))
  );
}

export function isNumber(value: unknown): value is number | JsonNumber {
  return Number.isFinite(value) || value instanceof JsonNumber;
}

/** Applies `convert` to each `JsonNumber` in parsed JSON. Parts that contain none are shared with `value`. */
export function mapNumbers<Value>(value: Value, convert: (number: JsonNumber) => unknown): Value {
  if (value instanceof JsonNumber) return convert(value) as Value;
  if (!isContainer(value)) return value;
  const members: unknown[] = Array.isArray(value) ? value : Object.values(value);
  const converted = members.map((member) => mapNumbers(member, convert));
  if (converted.every((member, index) => Object.is(member, members[index]))) return value;
  if (Array.isArray(value)) return converted as Value;
  return Object.fromEntries(Object.keys(value).map((key, index) => [key, converted[index]])) as Value;
}

/** Replaces each `JsonNumber` with the nearest double, giving what `JSON.parse` would have returned. */
export function withDoubles<Value>(value: Value): Value {
  return mapNumbers(value, (number) => number.toJSON());
}

/**
 * Carries numbers through code that knows only doubles, as strings that start with a random tag. Whoever
 * supplies the JSON cannot guess the tag, so none of their strings is ever mistaken for a number.
 */
export class NumberTag {
  /** The tag is short, because one text can contain millions of numbers. */
  readonly #tag = `#${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}#`;

  stringFor(number: JsonNumber | bigint | string): string {
    return this.#tag + String(number);
  }

  /** The number that a tagged string stands for, or undefined for any other value. */
  numberIn(value: unknown): JsonNumber | undefined {
    const isTagged = typeof value === "string" && value.startsWith(this.#tag);
    return isTagged ? new JsonNumber(value.slice(this.#tag.length)) : undefined;
  }

  /** Replaces each number in JSON text that parsing would change with a tagged string. */
  hide(json: string): string {
    return replaceFragileNumbers(json, (number) => `"${this.stringFor(number)}"`);
  }

  /**
   * Reverses `hide`. It also handles JSON that has since been quoted inside a string, and removes every tag.
   */
  reveal(json: string): string {
    if (!json.includes(this.#tag)) return json;
    return json.replace(new RegExp(`(\\\\?")${this.#tag}([-+.\\deE]+)\\1|${this.#tag}`, "g"), "$2");
  }

  /**
   * Turns the tagged strings in parsed JSON into numbers, in place. It does not recurse, so depth is
   * unlimited.
   */
  revive<Value>(value: Value): Value {
    const root = { value };
    const pending: object[] = [root];
    for (let holder = pending.pop(); holder; holder = pending.pop()) {
      const members = holder as Record<string | number, unknown>;
      for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
        const member = members[key];
        const number = this.numberIn(member);
        if (number) members[key] = number;
        else if (isContainer(member)) pending.push(member);
      }
    }
    return root.value;
  }
}

/** Replaces the numbers outside strings that `JSON.parse` and `JSON.stringify` together would change. */
function replaceFragileNumbers(json: string, replace: (number: string) => string): string {
  const next = /"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
  const parts: string[] = [];
  let copied = 0;
  for (let match = next.exec(json); match; match = next.exec(json)) {
    const { 0: token, index } = match;
    if (token === '"') next.lastIndex = endOfString(json, index);
    else if (String(Number(token)) !== token) {
      parts.push(json.slice(copied, index), replace(token));
      copied = index + token.length;
    }
  }
  return parts.length > 0 ? parts.join("") + json.slice(copied) : json;
}

/**
 * The index just past the string that opens at `start`. A regular expression would overflow its stack on a
 * string with millions of escapes.
 */
function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (json[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return json.length;
}
