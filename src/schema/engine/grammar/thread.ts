import type { Hints } from "../lexemes/lexeme.js";
import type { Bytes } from "../trie.js";

/** Tokens that finish the whole JSON value, as a linked list so that states can share its tail. */
export interface Closing {
  readonly tokens: readonly number[];
  readonly rest: Closing | undefined;
  /** The number of tokens, including those of `rest`. Infinity if the vocabulary cannot produce the text. */
  readonly total: number;
}

export interface Speller {
  /** Tokenizes `text`, and puts the tokens in front of `rest`. */
  closing(text: Bytes, rest: Closing | undefined): Closing;
}

/** An immutable position in the output, from which the value can always be finished. Each state links to the one that follows its value, and that chain is the parser's stack. */
export abstract class Thread {
  /** This is only declared, because defining a field in a class with so many subclasses doubles the cost of constructing them. */
  declare private knownClosing: Closing | undefined;

  /** Returns the state after `byte`, or undefined if that byte is not allowed. */
  abstract step(byte: number): Thread | undefined;

  /** If defined, `step` accepts no bytes other than these. It may still reject some of them. */
  get hints(): Hints {
    return undefined;
  }

  /** True if the whole JSON value may end here. */
  get isWhole(): boolean {
    return false;
  }

  /** States with the same key differ only in what follows their container, so `mergedWith` can combine them. */
  get twinName(): string | undefined {
    return undefined;
  }

  mergedWith(_twin: Thread): Thread {
    return this;
  }

  closing(speller: Speller): Closing {
    this.knownClosing ??= this.close(speller);
    return this.knownClosing;
  }

  protected abstract close(speller: Speller): Closing;
}

/** The state after the whole value. */
export class End extends Thread {
  step(): undefined {
    return undefined;
  }

  override get hints(): Hints {
    return [];
  }

  override get isWhole(): boolean {
    return true;
  }

  protected close(speller: Speller): Closing {
    return speller.closing("", undefined);
  }
}

/** Several states at once, for when the text so far fits more than one branch of the schema. */
export class Fork extends Thread {
  constructor(readonly threads: readonly Thread[]) {
    super();
  }

  step(byte: number): Thread | undefined {
    let alive: Thread[] | undefined;
    for (const thread of this.threads) {
      const next = thread.step(byte);
      if (next && !alive?.push(next)) alive = [next];
    }
    return alive && anyThread(alive);
  }

  override get hints(): Hints {
    const bytes = new Set<number>();
    for (const { hints } of this.threads) {
      if (!hints) return undefined;
      for (const byte of hints) bytes.add(byte);
    }
    return [...bytes];
  }

  override get isWhole(): boolean {
    return this.threads.some(({ isWhole }) => isWhole);
  }

  protected close(speller: Speller): Closing {
    return this.threads
      .map((thread) => thread.closing(speller))
      .reduce((a, b) => (b.total < a.total ? b : a));
  }
}

/** Combines states into one. It merges those with the same key, or nested branches would multiply at each level. */
export function anyThread(threads: readonly Thread[]): Thread | undefined {
  if (threads.length < 2) return threads[0];
  const distinct = new Map<string | Thread, Thread>();
  for (const one of threads) {
    for (const thread of one instanceof Fork ? one.threads : [one]) {
      const name = thread.twinName ?? thread;
      const twin = distinct.get(name);
      distinct.set(name, twin && twin !== thread ? twin.mergedWith(thread) : thread);
    }
  }
  const kept = [...distinct.values()];
  return kept.length > 1 ? new Fork(kept) : kept[0];
}
