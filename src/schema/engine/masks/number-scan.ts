import type { LexerState } from "../lexers/lexer-state.js";
import type { TokenIndex } from "./token-index.js";

/** Classifies the tokens below one trie node, starting from one lexer state in a number. */
export class NumberScan {
  /** The tokens that end inside the number. */
  readonly inside: number[] = [];
  /** The nodes at which the number may end, and some token continues with a byte that is not part of it. */
  readonly exits: number[] = [];
  readonly #ends = new Set<LexerState>();
  #tokensNeeded: number | undefined;

  constructor(
    readonly tokens: TokenIndex,
    node: number,
    position: LexerState,
  ) {
    this.#walk(node, position);
  }

  /** The most tokens needed to finish the number after any token in `inside`. */
  get tokensNeeded(): number {
    this.#tokensNeeded ??= [...this.#ends].reduce(
      (most, end) => Math.max(most, this.tokens.completion(end.completion(), undefined).total),
      0,
    );
    return this.#tokensNeeded;
  }

  #walk(node: number, position: LexerState): void {
    const { trie } = this.tokens;
    for (let at = trie.first[node] as number; at < (trie.exactEnd[node] as number); at++) {
      this.inside.push(trie.ids[at] as number);
      this.#ends.add(position);
    }
    let isExit = false;
    for (let child = trie.children[node] as number; child < (trie.children[node + 1] as number); child++) {
      const next = position.step(trie.bytes[child] as number);
      if (next) this.#walk(child, next);
      else isExit = position.isAccepting;
    }
    if (isExit) this.exits.push(node);
  }
}
