import type { Lexeme } from "../lexemes/lexeme.js";
import type { Tokens } from "./tokens.js";

/** Classifies the tokens below one trie node, starting from one lexer state in a number. */
export class NumberReach {
  /** The tokens that end inside the number. */
  readonly inside: number[] = [];
  /** The nodes at which the number may end, and some token continues with a byte that is not part of it. */
  readonly exits: number[] = [];
  readonly #ends = new Set<Lexeme>();
  #needs: number | undefined;

  constructor(
    readonly tokens: Tokens,
    node: number,
    position: Lexeme,
  ) {
    this.#walk(node, position);
  }

  /** The most tokens needed to finish the number after any token in `inside`. */
  get needs(): number {
    this.#needs ??= [...this.#ends].reduce(
      (most, end) => Math.max(most, this.tokens.closing(end.closing(), undefined).total),
      0,
    );
    return this.#needs;
  }

  #walk(node: number, position: Lexeme): void {
    const { trie } = this.tokens;
    for (let at = trie.first[node] as number; at < (trie.longer[node] as number); at++) {
      this.inside.push(trie.ids[at] as number);
      this.#ends.add(position);
    }
    let isExit = false;
    for (let child = trie.children[node] as number; child < (trie.children[node + 1] as number); child++) {
      const next = position.step(trie.bytes[child] as number);
      if (next) this.#walk(child, next);
      else isExit = position.isWhole;
    }
    if (isExit) this.exits.push(node);
  }
}
