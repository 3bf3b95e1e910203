// Parses objects.
import { type LexerState, type NextBytes, QUOTE } from "../lexers/lexer-state.js";
import { UsedTexts } from "../lexers/used-texts.js";
import type { SizeRange } from "../rules/domain.js";
import { type ByteString, compareByText, Trie } from "../trie.js";
import { type Completion, type CompletionTokenizer, ParserState, unionOfStates } from "./parser-state.js";
import type { Nonterminal, Production } from "./productions.js";
import { Continuation, InUniqueText } from "./scalar.js";
import {
  AfterEntry,
  BeforeColon,
  BeforeValue,
  buildContainerExample,
  type ContainerInfo,
  type ContainerProgress,
  openContainer,
} from "./structure.js";

interface ListedProperty {
  /** The name as JSON, including its quotes. */
  readonly name: ByteString;
  readonly nonterminal: Nonterminal;
  readonly isRequired: boolean;
}

/**
 * One way to write a member that the schema does not list. It satisfies the existential clauses whose bits
 * are set in `satisfiedBits`.
 */
export interface UnlistedProperty {
  readonly names: LexerState;
  readonly nonterminal: Nonterminal;
  readonly satisfiedBits: number;
}

interface ObjectSpec extends SizeRange {
  readonly properties: readonly ListedProperty[];
  readonly unlisted: readonly UnlistedProperty[];
  /** A bit mask with one bit for each existential clause. */
  readonly existentials: number;
}

/** An object whose members may come in any order, and in which no name is repeated. */
export class ObjectProduction implements Production {
  readonly parts: readonly Nonterminal[];
  readonly #start: ObjectProgress;
  #names: Trie | undefined;

  constructor(
    readonly container: ContainerInfo,
    readonly spec: ObjectSpec,
  ) {
    const { properties, unlisted, existentials } = spec;
    this.parts = [...properties, ...unlisted].map(({ nonterminal }) => nonterminal);
    const requiredLeft = properties.filter(({ isRequired }) => isRequired).length;
    const used = UsedTexts.of(properties.map(({ name }) => name));
    this.#start = new ObjectProgress(
      this,
      new Array(Math.ceil(properties.length / 16)).fill(0),
      0,
      requiredLeft,
      existentials,
      used,
      "",
    );
  }

  get names(): Trie {
    this.#names ??= new Trie(
      this.spec.properties.map(({ name }, id) => ({ text: name, id })).sort(compareByText),
    );
    return this.#names;
  }

  example(): ByteString | undefined {
    return buildContainerExample(this.#start);
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    return openContainer(this.#start, byte, after);
  }

  unsatisfiablePart(): Nonterminal | undefined {
    return this.spec.properties.find(
      ({ nonterminal, isRequired }) => isRequired && nonterminal.example === undefined,
    )?.nonterminal;
  }
}

class ObjectProgress implements ContainerProgress {
  #used: UsedTexts | undefined;

  /**
   * `requiredLeft` counts the missing required properties. `variant` has a bit for each unsatisfied
   * existential clause.
   */
  constructor(
    readonly production: ObjectProduction,
    /** A bit set of the listed properties written so far, with sixteen bits in each number. */
    readonly seen: readonly number[],
    readonly count: number,
    readonly requiredLeft: number,
    readonly variant: number,
    readonly earlierNames: UsedTexts,
    readonly lastUnlistedName: ByteString,
  ) {}

  get container(): ContainerInfo {
    return this.production.container;
  }

  /** The names that an unlisted property may not have: the listed ones, and those already written. */
  get used(): UsedTexts {
    this.#used ??= this.lastUnlistedName ? this.earlierNames.with(this.lastUnlistedName) : this.earlierNames;
    return this.#used;
  }

  get canClose(): boolean {
    return this.requiredLeft === 0 && this.variant === 0 && this.count >= this.production.spec.min;
  }

  /**
   * How many optional members still fit. An object with a maximum size has at most one existential clause.
   */
  get room(): number {
    return this.production.spec.max - this.count - this.requiredLeft - Math.sign(this.variant);
  }

  allows(index: number): boolean {
    const { nonterminal, isRequired } = this.production.spec.properties[index] as ListedProperty;
    return !this.#has(index) && nonterminal.example !== undefined && (isRequired || this.room > 0);
  }

  canAddEntry(): boolean {
    if (!this.canClose) return true;
    const { properties, unlisted } = this.production.spec;
    return (
      properties.some((_, index) => this.allows(index)) ||
      unlisted.some(
        (unlistedProperty) =>
          this.#allowsUnlisted(unlistedProperty) && this.used.hasUnusedCompletion(unlistedProperty.names),
      )
    );
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    if (byte !== QUOTE) return undefined;
    const { production, seen, count, requiredLeft, used } = this;
    const states = [new InListedName(this, after, [], 0, 0).step(byte)];
    for (const unlistedProperty of production.spec.unlisted) {
      if (!this.#allowsUnlisted(unlistedProperty)) continue;
      const unsatisfied = this.variant & ~unlistedProperty.satisfiedBits;
      const next = (name: ByteString): ObjectProgress =>
        new ObjectProgress(production, seen, count + 1, requiredLeft, unsatisfied, used, name);
      const needsMore = unsatisfied > 0 || count + 1 + requiredLeft < production.spec.min;
      const continuation = new Continuation(
        (name) => next(name).#beforeColon(unlistedProperty.nonterminal, after),
        needsMore ? () => next("").remainingEntries(false) : undefined,
      );
      states.push(new InUniqueText(unlistedProperty.names, used, "", continuation).step(byte));
    }
    return unionOfStates(states.filter((state) => state !== undefined));
  }

  afterName(index: number, after: ParserState): ParserState {
    const { production, seen, count, requiredLeft, variant, used } = this;
    const { nonterminal, isRequired } = production.spec.properties[index] as ListedProperty;
    const more = seen.with(index >> 4, (seen[index >> 4] as number) | (1 << (index & 15)));
    return new ObjectProgress(
      production,
      more,
      count + 1,
      requiredLeft - Number(isRequired),
      variant,
      used,
      "",
    ).#beforeColon(nonterminal, after);
  }

  remainingEntries(atLeastOne: boolean): ByteString[] | undefined {
    if (this.canClose && !atLeastOne) return [];
    const { properties, unlisted, min } = this.production.spec;
    const entries: ByteString[] = [];
    const optional: ByteString[] = [];
    const wanted = Math.max(min - this.count, Number(atLeastOne));
    for (const [index, { name, nonterminal, isRequired }] of properties.entries()) {
      if (
        this.#has(index) ||
        (!isRequired && (wanted <= this.requiredLeft || nonterminal.example === undefined))
      )
        continue;
      if (nonterminal.example === undefined) return undefined;
      (isRequired ? entries : optional).push(`${name}:${nonterminal.example}`);
    }
    let { used, variant: unsatisfied } = this;
    const add = ({ names, nonterminal, satisfiedBits }: UnlistedProperty): boolean => {
      const name = nonterminal.example === undefined ? undefined : used.unusedCompletion(names);
      if (name === undefined) return false;
      entries.push(`${name}:${nonterminal.example}`);
      [used, unsatisfied] = [used.with(name), unsatisfied & ~satisfiedBits];
      return true;
    };
    for (const unlistedProperty of unlisted)
      if (unlistedProperty.satisfiedBits & unsatisfied) add(unlistedProperty);
    entries.push(
      ...optional.sort((a, b) => a.length - b.length).slice(0, Math.max(0, wanted - entries.length)),
    );
    for (const unlistedProperty of unlisted) while (entries.length < wanted && add(unlistedProperty));
    return unsatisfied === 0 && entries.length >= wanted && this.room >= 0 ? entries : undefined;
  }

  #has(index: number): boolean {
    return ((this.seen[index >> 4] as number) & (1 << (index & 15))) !== 0;
  }

  #allowsUnlisted({ nonterminal, satisfiedBits }: UnlistedProperty): boolean {
    return (
      nonterminal.example !== undefined &&
      (satisfiedBits & ~this.variant) === 0 &&
      (satisfiedBits > 0 || this.room > 0)
    );
  }

  #beforeColon(nonterminal: Nonterminal, after: ParserState): ParserState {
    return new BeforeColon(
      new BeforeValue(nonterminal, new AfterEntry(this, after), this.container.whitespace),
    );
  }
}

/** The state inside the name of a listed property. `node` is its position in the trie of names. */
class InListedName extends ParserState {
  constructor(
    readonly progress: ObjectProgress,
    readonly after: ParserState,
    /** Caches the state that follows each name. All states inside one name share this array. */
    readonly continuations: ParserState[],
    readonly node: number,
    readonly depth: number,
  ) {
    super();
  }

  step(byte: number): ParserState | undefined {
    const { progress } = this;
    const { names } = progress.production;
    const node = names.child(this.node, byte);
    if (node === 0) return undefined;
    for (let at = names.first[node] as number; at < (names.end[node] as number); at++) {
      const index = names.ids[at] as number;
      if (!progress.allows(index)) continue;
      return names.endsAt(node)
        ? this.#continuation(index)
        : new InListedName(progress, this.after, this.continuations, node, this.depth + 1);
    }
    return undefined;
  }

  override get nextBytes(): NextBytes {
    return this.progress.production.names.nextBytes(this.node);
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    const { names, spec } = this.progress.production;
    const addedBytes = (index: number): number => {
      const { name, nonterminal, isRequired } = spec.properties[index] as ListedProperty;
      return isRequired ? 0 : name.length + (nonterminal.example as ByteString).length;
    };
    const index = names.ids
      .subarray(names.first[this.node], names.end[this.node])
      .filter((index) => this.progress.allows(index))
      .reduce((best, index) => (addedBytes(index) < addedBytes(best) ? index : best));
    return tokenizer.completion(
      (spec.properties[index] as ListedProperty).name.slice(this.depth),
      this.#continuation(index).completion(tokenizer),
    );
  }

  #continuation(index: number): ParserState {
    this.continuations[index] ??= this.progress.afterName(index, this.after);
    return this.continuations[index];
  }
}
