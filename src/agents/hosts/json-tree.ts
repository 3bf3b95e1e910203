// Reads JSON5, and so JSON, and notes where each value stands, so that a file can be edited in place.

const DEPTH_MAX = 256;
const BLANK = /(?:\s|\/\/[^\r\n\u2028\u2029]*|\/\*[\s\S]*?\*\/)*/y;
const STRING = /"[^"\\\r\n]*(?:\\(?:\r\n|[\s\S])[^"\\\r\n]*)*"|'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*'/y;
const NAME = /[\p{ID_Start}$_][\p{ID_Continue}$]*/uy;
const SCALAR = /true|false|null|[+-]?(?:Infinity|NaN|0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)/iy;
const ESCAPES: Readonly<Record<string, string>> = {
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  0: "\0",
};

type FaultAt = (line: number, expected: string) => Error;

export interface Node {
  readonly value: unknown;
  readonly start: number;
  readonly end: number;
  /** Of an object. */
  readonly members?: readonly Member[];
  /** Of an array. */
  readonly items?: readonly Item[];
}

export interface Item {
  readonly start: number;
  /** After its comma, if it has one. */
  readonly end: number;
  readonly node: Node;
}

export interface Member extends Item {
  readonly key: string;
}

/** The text must hold an object. `faultAt` makes the error, which should quote nothing, since such files hold keys. */
export function parseTree(text: string, faultAt: FaultAt): Node {
  return new Parser(text, faultAt).document();
}

class Parser {
  #at = 0;
  #depth = 0;

  constructor(
    private readonly text: string,
    private readonly faultAt: FaultAt,
  ) {}

  document(): Node {
    const root = this.#node();
    this.#take(BLANK);
    if (!root.members) throw this.#fault("an object");
    if (this.#at < this.text.length) throw this.#fault("the end");
    return root;
  }

  #node(): Node {
    this.#take(BLANK);
    const start = this.#at;
    if (this.#skip("{")) {
      const members = this.#list("}", () => this.#member()).map(([member, end]) => ({ ...member, end }));
      const value = Object.fromEntries(members.map(({ key, node }) => [key, node.value]));
      return { value, start, end: this.#at, members };
    }
    if (this.#skip("[")) {
      const items = this.#list("]", () => this.#node()).map(([node, end]) => ({
        start: node.start,
        end,
        node,
      }));
      return { value: items.map(({ node }) => node.value), start, end: this.#at, items };
    }
    const value = this.#scalar();
    return { value, start, end: this.#at };
  }

  #member(): Omit<Member, "end"> {
    this.#take(BLANK);
    const start = this.#at;
    const key = this.#string() ?? this.#take(NAME);
    if (key === undefined) throw this.#fault("a name");
    if (!this.#skip(":")) throw this.#fault("a colon");
    return { key, start, node: this.#node() };
  }

  /** Each item, and where it or its comma ends. */
  #list<Item>(close: string, read: () => Item): [Item, number][] {
    if (++this.#depth > DEPTH_MAX) throw this.#fault(`at most ${DEPTH_MAX} levels of nesting`);
    const items: [Item, number][] = [];
    for (let hasComma = true; !this.#skip(close); ) {
      if (!hasComma) throw this.#fault(`a comma or ${close}`);
      const item = read();
      const end = this.#at;
      hasComma = this.#skip(",");
      items.push([item, hasComma ? this.#at : end]);
    }
    this.#depth--;
    return items;
  }

  #scalar(): unknown {
    const string = this.#string();
    if (string !== undefined) return string;
    const word = this.#take(SCALAR);
    if (word === undefined) throw this.#fault("a value");
    if (["true", "false", "null"].includes(word)) return JSON.parse(word);
    return (word.startsWith("-") ? -1 : 1) * Number(word.replace(/^[+-]/, ""));
  }

  #string(): string | undefined {
    return this.#take(STRING)
      ?.slice(1, -1)
      .replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|\r\n|[\s\S])/g, (_, code: string) => {
        if (/^[\r\n\u2028\u2029]/.test(code)) return "";
        return code.length > 1
          ? String.fromCharCode(Number.parseInt(code.slice(1), 16))
          : (ESCAPES[code] ?? code);
      });
  }

  #skip(mark: string): boolean {
    this.#take(BLANK);
    const isThere = this.text[this.#at] === mark;
    if (isThere) this.#at++;
    return isThere;
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const [found] = pattern.exec(this.text) ?? [];
    this.#at += found?.length ?? 0;
    return found;
  }

  #fault(expected: string): Error {
    return this.faultAt(this.text.slice(0, this.#at).split("\n").length, expected);
  }
}
