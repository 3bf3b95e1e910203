// Changes one member of a JSON5 text and leaves every other byte. OpenClaw's own commands would drop the comments.
import { LoricaError } from "../../errors.js";

const DEPTH_MAX = 256;
const REPEATS_MAX = 16; // Of a key that is removed, since each removal reads the whole text again.
const BLANK = /(?:\s|\/\/[^\r\n\u2028\u2029]*|\/\*[\s\S]*?\*\/)*/y;
const STRING = /"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*"|'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*'/y;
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

interface Node {
  readonly value: unknown;
  readonly start: number;
  readonly end: number;
  /** Of an object. */
  readonly members?: readonly Member[];
}

interface Member {
  readonly key: string;
  readonly start: number;
  /** After its comma, if it has one. */
  readonly end: number;
  readonly node: Node;
}

export type Path = readonly string[];

export class Json5Text {
  #root: Node;

  /** `name` is for errors. */
  constructor(
    public text: string,
    private readonly name: string,
  ) {
    this.#root = new Parser(text, name).document();
  }

  get(path: Path): unknown {
    return this.#nodeAt(path)?.value;
  }

  /** Makes the objects on the way. `undefined` removes the member. */
  set(path: Path, value: unknown): void {
    if (JSON.stringify(this.get(path)) === JSON.stringify(value)) return;
    const [above, key = ""] = [path.slice(0, -1), path.at(-1)];
    const parent = this.#nodeAt(above);
    const member = parent?.members?.findLast((each) => each.key === key);
    if (!parent?.members) this.set(above, { [key]: value });
    else if (!member) this.#insert(parent, key, value);
    else if (value !== undefined)
      this.#splice(member.node.start, member.node.end, this.#render(value, this.#indentAt(member.start)));
    else {
      this.#remove(parent.members, member);
      this.set(path, undefined); // The key may stand there twice.
    }
  }

  #nodeAt(path: Path): Node | undefined {
    let node: Node | undefined = this.#root;
    for (const key of path) node = node?.members?.findLast((member) => member.key === key)?.node;
    return node;
  }

  /** As the first member, so that no neighbour needs a comma. */
  #insert({ start, end, members = [] }: Node, key: string, value: unknown): void {
    const outer = this.#indentAt(start);
    const [first] = members;
    const own = first && this.#indentAt(first.start);
    const indent = own && own !== outer ? own : `${outer}  `;
    const member = `${this.#newline}${indent}${JSON.stringify(key)}: ${this.#render(value, indent)}`;
    const after = first ? "," : end - start === 2 ? this.#newline + outer : "";
    const [comment = ""] = /^[ \t]*\/\/.*/.exec(this.text.slice(start + 1)) ?? [];
    const at = start + 1 + comment.length;
    this.#splice(at, at, member + after);
  }

  #remove(members: readonly Member[], member: Member): void {
    if (members.filter(({ key }) => key === member.key).length > REPEATS_MAX) {
      const message = `${this.name} has the key ${member.key} over ${REPEATS_MAX} times in one object`;
      throw new LoricaError("HOST_CONFIG_INVALID", message, "keep the last, and run this again");
    }
    const [lead = ""] = /\r?\n[ \t]*$/.exec(this.text.slice(0, member.start)) ?? [];
    const isAlone = /^[ \t]*[\r\n]/.test(this.text.slice(member.end));
    this.#splice(member.start - (isAlone ? lead.length : 0), member.end, "");
    // Plain JSON must stay plain, with no comma after its last member.
    const before = members.at(-2);
    if (before && member.end === member.node.end) this.#splice(before.end - 1, before.end, "");
  }

  get #newline(): string {
    return this.text.includes("\r\n") ? "\r\n" : "\n";
  }

  #indentAt(at: number): string {
    return /^[ \t]*/.exec(this.text.slice(this.text.lastIndexOf("\n", at) + 1))?.[0] ?? "";
  }

  #render(value: unknown, indent: string): string {
    return JSON.stringify(value, null, 2).replaceAll("\n", this.#newline + indent);
  }

  #splice(start: number, end: number, text: string): void {
    this.text = this.text.slice(0, start) + text + this.text.slice(end);
    this.#root = new Parser(this.text, this.name).document();
  }
}

class Parser {
  #at = 0;
  #depth = 0;

  constructor(
    private readonly text: string,
    private readonly name: string,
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
    const value = this.#skip("[")
      ? this.#list("]", () => this.#node()).map(([node]) => node.value)
      : this.#scalar();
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

  /** It quotes nothing, since the file holds keys. */
  #fault(expected: string): LoricaError {
    const line = this.text.slice(0, this.#at).split("\n").length;
    const message = `${this.name} is not JSON5: line ${line} should have ${expected}`;
    return new LoricaError("HOST_CONFIG_INVALID", message, "mend it; `openclaw config validate` checks it");
  }
}
