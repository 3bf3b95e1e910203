/** Each term with the numbers of its turns, as text. */
export type PackedPostings = [term: string, turns: string][];

/** For each term its turns. A turn stands once for each time that it has the term, and those stand together. */
export class Postings {
  readonly #lists = new Map<string, number[]>();
  /** Most terms are never asked for, so what came packed is unpacked a term at a time. */
  readonly #packed: { readonly first: number; readonly lists: Map<string, string> }[] = [];

  add(term: string, turn: number): void {
    if (this.#lists.get(term)?.push(turn) === undefined) this.#lists.set(term, [turn]);
  }

  /** Their turns are numbered from `first`. */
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
