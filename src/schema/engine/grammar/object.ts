// Parses objects.
import { type Hints, type Lexeme, QUOTE } from "../lexemes/lexeme.js";
import { Taken } from "../lexemes/taken.js";
import type { Sized } from "../rules/domain.js";
import { type Bytes, byText, Trie } from "../trie.js";
import type { Choice, Shape } from "./choice.js";
import {
  AfterEntry,
  BeforeColon,
  BeforeValue,
  type Container,
  exampleOf,
  open,
  type Progress,
} from "./gaps.js";
import { InFresh, Sequel } from "./scalar.js";
import { anyThread, type Closing, type Speller, Thread } from "./thread.js";

export interface Property {
  /** The name as JSON, including its quotes. */
  readonly name: Bytes;
  readonly choice: Choice;
  readonly isRequired: boolean;
}

/** One way to write a member that the schema does not list. It satisfies the existential clauses whose bits are set in `satisfies`. */
export interface Extra {
  readonly names: Lexeme;
  readonly choice: Choice;
  readonly meets: number;
}

export interface ObjectTerms extends Sized {
  readonly properties: readonly Property[];
  readonly extras: readonly Extra[];
  /** A bit mask with one bit for each existential clause. */
  readonly demands: number;
}

/** An object whose members may come in any order, and in which no name is repeated. */
export class ObjectShape implements Shape {
  readonly parts: readonly Choice[];
  readonly #start: Members;
  #names: Trie | undefined;

  constructor(
    readonly container: Container,
    readonly terms: ObjectTerms,
  ) {
    const { properties, extras, demands } = terms;
    this.parts = [...properties, ...extras].map(({ choice }) => choice);
    const lacking = properties.filter(({ isRequired }) => isRequired).length;
    const taken = Taken.of(properties.map(({ name }) => name));
    this.#start = new Members(
      this,
      new Array(Math.ceil(properties.length / 16)).fill(0),
      0,
      lacking,
      demands,
      taken,
      "",
    );
  }

  get names(): Trie {
    this.#names ??= new Trie(this.terms.properties.map(({ name }, id) => ({ text: name, id })).sort(byText));
    return this.#names;
  }

  example(): Bytes | undefined {
    return exampleOf(this.#start);
  }

  enter(byte: number, after: Thread): Thread | undefined {
    return open(this.#start, byte, after);
  }

  obstacle(): Choice | undefined {
    return this.terms.properties.find(({ choice, isRequired }) => isRequired && choice.example === undefined)
      ?.choice;
  }
}

class Members implements Progress {
  #taken: Taken | undefined;

  /** `requiredLeft` counts the missing required properties. `variant` has a bit for each unsatisfied existential clause. */
  constructor(
    readonly shape: ObjectShape,
    /** A bit set of the listed properties written so far, with sixteen bits in each number. */
    readonly seen: readonly number[],
    readonly count: number,
    readonly lacking: number,
    readonly variant: number,
    readonly earlierNames: Taken,
    readonly lastExtra: Bytes,
  ) {}

  get container(): Container {
    return this.shape.container;
  }

  /** The names that an unlisted property may not have: the listed ones, and those already written. */
  get taken(): Taken {
    this.#taken ??= this.lastExtra ? this.earlierNames.with(this.lastExtra) : this.earlierNames;
    return this.#taken;
  }

  get canClose(): boolean {
    return this.lacking === 0 && this.variant === 0 && this.count >= this.shape.terms.min;
  }

  /** How many optional members still fit. An object with a maximum size has at most one existential clause. */
  get room(): number {
    return this.shape.terms.max - this.count - this.lacking - Math.sign(this.variant);
  }

  allows(index: number): boolean {
    const { choice, isRequired } = this.shape.terms.properties[index] as Property;
    return !this.#has(index) && choice.example !== undefined && (isRequired || this.room > 0);
  }

  canGoOn(): boolean {
    if (!this.canClose) return true;
    const { properties, extras } = this.shape.terms;
    return (
      properties.some((_, index) => this.allows(index)) ||
      extras.some((extra) => this.#allowsExtra(extra) && this.taken.leavesRoomFor(extra.names))
    );
  }

  enter(byte: number, after: Thread): Thread | undefined {
    if (byte !== QUOTE) return undefined;
    const { shape, seen, count, lacking, taken } = this;
    const threads = [new InName(this, after, [], 0, 0).step(byte)];
    for (const extra of shape.terms.extras) {
      if (!this.#allowsExtra(extra)) continue;
      const unmet = this.variant & ~extra.meets;
      const next = (name: Bytes): Members => new Members(shape, seen, count + 1, lacking, unmet, taken, name);
      const needsMore = unmet > 0 || count + 1 + lacking < shape.terms.min;
      const sequel = new Sequel(
        (name) => next(name).#reachedBy(extra.choice, after),
        needsMore ? () => next("").missing(false) : undefined,
      );
      threads.push(new InFresh(extra.names, taken, "", sequel).step(byte));
    }
    return anyThread(threads.filter((thread) => thread !== undefined));
  }

  afterName(index: number, after: Thread): Thread {
    const { shape, seen, count, lacking, variant, taken } = this;
    const { choice, isRequired } = shape.terms.properties[index] as Property;
    const more = seen.with(index >> 4, (seen[index >> 4] as number) | (1 << (index & 15)));
    return new Members(shape, more, count + 1, lacking - Number(isRequired), variant, taken, "").#reachedBy(
      choice,
      after,
    );
  }

  missing(atLeastOne: boolean): Bytes[] | undefined {
    if (this.canClose && !atLeastOne) return [];
    const { properties, extras, min } = this.shape.terms;
    const entries: Bytes[] = [];
    const optional: Bytes[] = [];
    const wanted = Math.max(min - this.count, Number(atLeastOne));
    for (const [index, { name, choice, isRequired }] of properties.entries()) {
      if (this.#has(index) || (!isRequired && (wanted <= this.lacking || choice.example === undefined)))
        continue;
      if (choice.example === undefined) return undefined;
      (isRequired ? entries : optional).push(`${name}:${choice.example}`);
    }
    let { taken, variant: unmet } = this;
    const add = ({ names, choice, meets }: Extra): boolean => {
      const name = choice.example === undefined ? undefined : taken.freshClosing(names);
      if (name === undefined) return false;
      entries.push(`${name}:${choice.example}`);
      [taken, unmet] = [taken.with(name), unmet & ~meets];
      return true;
    };
    for (const extra of extras) if (extra.meets & unmet) add(extra);
    entries.push(
      ...optional.sort((a, b) => a.length - b.length).slice(0, Math.max(0, wanted - entries.length)),
    );
    for (const extra of extras) while (entries.length < wanted && add(extra));
    return unmet === 0 && entries.length >= wanted && this.room >= 0 ? entries : undefined;
  }

  #has(index: number): boolean {
    return ((this.seen[index >> 4] as number) & (1 << (index & 15))) !== 0;
  }

  #allowsExtra({ choice, meets }: Extra): boolean {
    return choice.example !== undefined && (meets & ~this.variant) === 0 && (meets > 0 || this.room > 0);
  }

  #reachedBy(choice: Choice, after: Thread): Thread {
    return new BeforeColon(new BeforeValue(choice, new AfterEntry(this, after), this.container.whitespace));
  }
}

/** The state inside the name of a listed property. `node` is its position in the trie of names. */
class InName extends Thread {
  constructor(
    readonly members: Members,
    readonly after: Thread,
    /** Caches the state that follows each name. All states inside one name share this array. */
    readonly sequels: Thread[],
    readonly node: number,
    readonly depth: number,
  ) {
    super();
  }

  step(byte: number): Thread | undefined {
    const { members } = this;
    const { names } = members.shape;
    const node = names.child(this.node, byte);
    if (node === 0) return undefined;
    for (let at = names.first[node] as number; at < (names.end[node] as number); at++) {
      const index = names.ids[at] as number;
      if (!members.allows(index)) continue;
      return names.endsAt(node)
        ? this.#sequel(index)
        : new InName(members, this.after, this.sequels, node, this.depth + 1);
    }
    return undefined;
  }

  override get hints(): Hints {
    return this.members.shape.names.nextBytes(this.node);
  }

  protected close(speller: Speller): Closing {
    const { names, terms } = this.members.shape;
    const addedBytes = (index: number): number => {
      const { name, choice, isRequired } = terms.properties[index] as Property;
      return isRequired ? 0 : name.length + (choice.example as Bytes).length;
    };
    const index = names.ids
      .subarray(names.first[this.node], names.end[this.node])
      .filter((index) => this.members.allows(index))
      .reduce((best, index) => (addedBytes(index) < addedBytes(best) ? index : best));
    return speller.closing(
      (terms.properties[index] as Property).name.slice(this.depth),
      this.#sequel(index).closing(speller),
    );
  }

  #sequel(index: number): Thread {
    this.sequels[index] ??= this.members.afterName(index, this.after);
    return this.sequels[index];
  }
}
