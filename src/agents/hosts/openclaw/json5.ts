// Edits a JSON5 text one member at a time, and leaves every other byte as it is. OpenClaw's own commands
// would drop the comments.
import { LoricaError } from "../../../base/errors.js";
import { type JsonMember, type JsonNode, parseTree } from "../json-tree.js";

// The most duplicates of a key that are removed, since each removal parses the whole text again.
const REPEATS_MAX = 16;

export type KeyPath = readonly string[];

export class Json5Text {
  #root: JsonNode;

  /** `name` is the file's name, for error messages. */
  constructor(
    public text: string,
    private readonly name: string,
  ) {
    this.#root = this.#parse();
  }

  get(path: KeyPath): unknown {
    return this.#nodeAt(path)?.value;
  }

  /** Sets a member, creating its parent objects if needed. `undefined` removes the member. */
  set(path: KeyPath, value: unknown): void {
    if (JSON.stringify(this.get(path)) === JSON.stringify(value)) return;
    const [above, key = ""] = [path.slice(0, -1), path.at(-1)];
    const parent = this.#nodeAt(above);
    const member = parent?.members?.findLast((candidate) => candidate.key === key);
    if (!parent?.members) this.set(above, { [key]: value });
    else if (!member) this.#insert(parent, key, value);
    else if (value !== undefined)
      this.#splice(member.node.start, member.node.end, this.#render(value, this.#indentAt(member.start)));
    else {
      this.#remove(parent.members, member);
      this.set(path, undefined); // The object may have duplicates of the key.
    }
  }

  #nodeAt(path: KeyPath): JsonNode | undefined {
    let node: JsonNode | undefined = this.#root;
    for (const key of path) node = node?.members?.findLast((member) => member.key === key)?.node;
    return node;
  }

  /** Inserts at the start of the object, so that no existing member needs a comma added. */
  #insert({ start, end, members = [] }: JsonNode, key: string, value: unknown): void {
    const outer = this.#indentAt(start);
    const [first] = members;
    const memberIndent = first && this.#indentAt(first.start);
    const indent = memberIndent && memberIndent !== outer ? memberIndent : `${outer}  `;
    const member = `${this.#newline}${indent}${JSON.stringify(key)}: ${this.#render(value, indent)}`;
    const after = first ? "," : end - start === 2 ? this.#newline + outer : "";
    const [comment = ""] = /^[ \t]*\/\/.*/.exec(this.text.slice(start + 1)) ?? [];
    const at = start + 1 + comment.length;
    this.#splice(at, at, member + after);
  }

  #remove(members: readonly JsonMember[], member: JsonMember): void {
    if (members.filter(({ key }) => key === member.key).length > REPEATS_MAX) {
      const message = `${this.name} has the key ${member.key} over ${REPEATS_MAX} times in one object`;
      throw new LoricaError("HOST_CONFIG_INVALID", message, "keep the last, and run this again");
    }
    const [lead = ""] = /\r?\n[ \t]*$/.exec(this.text.slice(0, member.start)) ?? [];
    const isAlone = /^[ \t]*[\r\n]/.test(this.text.slice(member.end));
    this.#splice(member.start - (isAlone ? lead.length : 0), member.end, "");
    // Remove the comma that would now be trailing, so that plain JSON stays valid.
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
    this.#root = this.#parse();
  }

  #parse(): JsonNode {
    return parseTree(this.text, (problem) => {
      const message = `${this.name} cannot be read as JSON5: ${problem}`;
      return new LoricaError(
        "HOST_CONFIG_INVALID",
        message,
        "fix it, and quote any key named true, false or null; `openclaw config validate` checks the rest",
      );
    });
  }
}
