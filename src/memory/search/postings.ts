/** The stored form of postings: each term with its comma-separated turn numbers. */
export type PackedPostings = [term: string, turns: string][];

/**
 * The inverted index from terms to turns. A turn is listed once for each occurrence of the term,
 * consecutively.
 */
export class Postings {
  readonly #lists = new Map<string, number[]>();
  /** Most terms are never searched for, so packed postings are unpacked one term at a time, on demand. */
  readonly #packed: { readonly first: number; readonly lists: Map<string, string> }[] = [];

  add(term: string, turn: number): void {
    if (this.#lists.get(term)?.push(turn) === undefined) this.#lists.set(term, [turn]);
  }

  /** Adds a segment's postings, whose turn numbers are relative to `first`. */
  addPacked(packed: PackedPostings, first: number): void {
    this.#packed.push({ first, lists: new Map(packed) });
  }

  of(term: string): readonly number[] {
    for (const { first, lists } of this.#packed) {
      for (const turn of lists.get(term)?.split(",") ?? []) this.add(term, first + Number(turn));
      lists.delete(term);
    }
    return this.#lists.get(term) ?? [];
  }
}

export function packPostings(turns: readonly { readonly terms: readonly string[] }[]): PackedPostings {
  const lists = new Map<string, string>();
  for (const [turn, { terms }] of turns.entries())
    for (const term of terms) lists.set(term, lists.has(term) ? `${lists.get(term)},${turn}` : String(turn));
  return [...lists];
}
