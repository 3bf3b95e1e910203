// Parses arrays whose items may repeat. Arrays with `uniqueItems` are in unique-array.ts.
import type { Sized } from "../rules/domain.js";
import type { Bytes } from "../trie.js";
import type { Choice, Shape } from "./choice.js";
import { AfterEntry, type Container, exampleOf, open, type Progress } from "./gaps.js";
import { anyThread, type Thread } from "./thread.js";

/** One way to write an item. It counts towards the item counters whose bits are set in `counts`. */
export interface ItemOption {
  readonly choice: Choice;
  readonly counts: number;
}

export interface ArrayTerms extends Sized {
  /** The options for each index. The last entry also applies to all later indexes. */
  readonly positions: readonly (readonly ItemOption[])[];
  readonly tallies: readonly Sized[];
}

export class ArrayShape implements Shape {
  readonly parts: readonly Choice[];
  readonly #start: Items;

  constructor(container: Container, terms: ArrayTerms) {
    this.parts = terms.positions.flat().map(({ choice }) => choice);
    this.#start = new Items(
      container,
      terms,
      0,
      terms.tallies.map(() => 0),
    );
  }

  example(): Bytes | undefined {
    return exampleOf(this.#start);
  }

  enter(byte: number, after: Thread): Thread | undefined {
    return open(this.#start, byte, after);
  }

  obstacle(): Choice | undefined {
    const { min, tallies } = this.#start.terms;
    return tallies.length > 0
      ? undefined
      : this.parts.slice(0, min).find(({ example }) => example === undefined);
  }
}

type Move = { choice: Choice; next: Items };

class Items implements Progress {
  constructor(
    readonly container: Container,
    readonly terms: ArrayTerms,
    readonly length: number,
    /** The current value of each item counter. A counter with no maximum stops at its minimum. */
    readonly counts: readonly number[],
  ) {}

  get variant(): string {
    return this.counts.join();
  }

  get canClose(): boolean {
    const { min, tallies } = this.terms;
    return this.length >= min && tallies.every(({ min }, index) => (this.counts[index] as number) >= min);
  }

  canGoOn(): boolean {
    return this.#liveMoves().length > 0;
  }

  enter(byte: number, after: Thread): Thread | undefined {
    const entered = this.#liveMoves().map(({ choice, next }) =>
      choice.enter(byte, new AfterEntry(next, after)),
    );
    return anyThread(entered.filter((thread) => thread !== undefined));
  }

  missing(atLeastOne: boolean): Bytes[] | undefined {
    if (this.counts.length > 0) return this.#search(atLeastOne, new Map());
    const items: Bytes[] = [];
    for (
      let index = this.length;
      index < Math.max(this.terms.min, this.length + Number(atLeastOne));
      index++
    ) {
      const example = this.#optionsAt(index)[0]?.choice.example;
      if (example === undefined) return undefined;
      items.push(example);
    }
    return items;
  }

  #optionsAt(index: number): readonly ItemOption[] {
    const { positions, max } = this.terms;
    return index < max ? (positions[Math.min(index, positions.length - 1)] as ItemOption[]) : [];
  }

  #moves(): Move[] {
    const { container, terms, length } = this;
    const moves: Move[] = [];
    for (const { choice, counts } of this.#optionsAt(length)) {
      const raised = this.counts.map((count, index) => count + ((counts >> index) & 1));
      const fits = terms.tallies.every(
        ({ min, max }, index) => (raised[index] as number) <= (max < Infinity ? max : min),
      );
      if (fits && choice.example !== undefined)
        moves.push({ choice, next: new Items(container, terms, length + 1, raised) });
    }
    return moves;
  }

  #live: Move[] | undefined;

  #liveMoves(): Move[] {
    // Cache only for the first item. Otherwise the production would retain a chain of states as long as the longest array that it has parsed.
    const live =
      this.#live ?? this.#moves().filter(({ next }) => this.counts.length === 0 || next.missing(false));
    if (this.length === 0) this.#live = live;
    return live;
  }

  /** Finds the fewest further items that satisfy the minimum length and every counter. `known` memoises the search. */
  #search(atLeastOne: boolean, known: Map<string, Bytes[] | undefined>): Bytes[] | undefined {
    if (this.canClose && !atLeastOne) return [];
    const name = `${this.length} ${this.variant}`;
    if (known.has(name)) return known.get(name);
    const { min, positions, tallies } = this.terms;
    const mustGain = !atLeastOne && this.length >= Math.max(min, positions.length - 1);
    const gains = ({ counts }: Items): boolean =>
      tallies.some(
        ({ min }, index) => counts[index] !== this.counts[index] && (counts[index] as number) <= min,
      );
    let best: Bytes[] | undefined;
    for (const { choice, next } of this.#moves()) {
      const later = mustGain && !gains(next) ? undefined : next.#search(false, known);
      if (later && (!best || later.length + 1 < best.length)) best = [choice.example as Bytes, ...later];
    }
    known.set(name, best);
    return best;
  }
}
