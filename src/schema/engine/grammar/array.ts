// Parses arrays whose items may repeat. Arrays with `uniqueItems` are in unique-array.ts.
import type { SizeRange } from "../rules/domain.js";
import type { ByteString } from "../trie.js";
import { type ParserState, unionOfStates } from "./parser-state.js";
import type { Nonterminal, Production } from "./productions.js";
import {
  AfterEntry,
  buildContainerExample,
  type ContainerInfo,
  type ContainerProgress,
  openContainer,
} from "./structure.js";

/** One way to write an item. It counts towards the item counters whose bits are set in `counts`. */
export interface ItemOption {
  readonly nonterminal: Nonterminal;
  readonly counts: number;
}

interface ArraySpec extends SizeRange {
  /** The options for each index. The last entry also applies to all later indexes. */
  readonly positions: readonly (readonly ItemOption[])[];
  readonly counters: readonly SizeRange[];
}

export class ArrayProduction implements Production {
  readonly parts: readonly Nonterminal[];
  readonly #start: ArrayProgress;

  constructor(container: ContainerInfo, spec: ArraySpec) {
    this.parts = spec.positions.flat().map(({ nonterminal }) => nonterminal);
    this.#start = new ArrayProgress(
      container,
      spec,
      0,
      spec.counters.map(() => 0),
    );
  }

  example(): ByteString | undefined {
    return buildContainerExample(this.#start);
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    return openContainer(this.#start, byte, after);
  }

  unsatisfiablePart(): Nonterminal | undefined {
    const { min, counters } = this.#start.spec;
    return counters.length > 0
      ? undefined
      : this.parts.slice(0, min).find(({ example }) => example === undefined);
  }
}

type Move = { nonterminal: Nonterminal; next: ArrayProgress };

class ArrayProgress implements ContainerProgress {
  constructor(
    readonly container: ContainerInfo,
    readonly spec: ArraySpec,
    readonly length: number,
    /** The current value of each item counter. A counter with no maximum stops at its minimum. */
    readonly counts: readonly number[],
  ) {}

  get variant(): string {
    return this.counts.join();
  }

  get canClose(): boolean {
    const { min, counters } = this.spec;
    return this.length >= min && counters.every(({ min }, index) => (this.counts[index] as number) >= min);
  }

  canAddEntry(): boolean {
    return this.#liveMoves().length > 0;
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    const entered = this.#liveMoves().map(({ nonterminal, next }) =>
      nonterminal.enter(byte, new AfterEntry(next, after)),
    );
    return unionOfStates(entered.filter((state) => state !== undefined));
  }

  remainingEntries(atLeastOne: boolean): ByteString[] | undefined {
    if (this.counts.length > 0) return this.#search(atLeastOne, new Map());
    const items: ByteString[] = [];
    for (
      let index = this.length;
      index < Math.max(this.spec.min, this.length + Number(atLeastOne));
      index++
    ) {
      const example = this.#optionsAt(index)[0]?.nonterminal.example;
      if (example === undefined) return undefined;
      items.push(example);
    }
    return items;
  }

  #optionsAt(index: number): readonly ItemOption[] {
    const { positions, max } = this.spec;
    return index < max ? (positions[Math.min(index, positions.length - 1)] as ItemOption[]) : [];
  }

  #moves(): Move[] {
    const { container, spec, length } = this;
    const moves: Move[] = [];
    for (const { nonterminal, counts } of this.#optionsAt(length)) {
      const raised = this.counts.map((count, index) => count + ((counts >> index) & 1));
      const fits = spec.counters.every(
        ({ min, max }, index) => (raised[index] as number) <= (max < Infinity ? max : min),
      );
      if (fits && nonterminal.example !== undefined)
        moves.push({ nonterminal, next: new ArrayProgress(container, spec, length + 1, raised) });
    }
    return moves;
  }

  #live: Move[] | undefined;

  #liveMoves(): Move[] {
    // Cache only for the first item. Otherwise the production would retain a chain of states as long as the
    // longest array that it has parsed.
    const live =
      this.#live ??
      this.#moves().filter(({ next }) => this.counts.length === 0 || next.remainingEntries(false));
    if (this.length === 0) this.#live = live;
    return live;
  }

  /**
   * Finds the fewest further items that satisfy the minimum length and every counter. `known` memoises the
   * search.
   */
  #search(atLeastOne: boolean, known: Map<string, ByteString[] | undefined>): ByteString[] | undefined {
    if (this.canClose && !atLeastOne) return [];
    const name = `${this.length} ${this.variant}`;
    if (known.has(name)) return known.get(name);
    const { min, positions, counters } = this.spec;
    const mustGain = !atLeastOne && this.length >= Math.max(min, positions.length - 1);
    const gains = ({ counts }: ArrayProgress): boolean =>
      counters.some(
        ({ min }, index) => counts[index] !== this.counts[index] && (counts[index] as number) <= min,
      );
    let best: ByteString[] | undefined;
    for (const { nonterminal, next } of this.#moves()) {
      const later = mustGain && !gains(next) ? undefined : next.#search(false, known);
      if (later && (!best || later.length + 1 < best.length))
        best = [nonterminal.example as ByteString, ...later];
    }
    known.set(name, best);
    return best;
  }
}
