import type { Hints } from "../lexemes/lexeme.js";
import type { Bytes } from "../trie.js";

/** Tokens that finish the whole value. */
export interface Closing {
  readonly tokens: readonly number[];
  readonly rest: Closing | undefined;
  /** With those of `rest`. Infinity if the vocabulary cannot spell it. */
  readonly total: number;
}

export interface Speller {
  closing(text: Bytes, rest: Closing | undefined): Closing;
}

/** A position in a value, from which the value can always be finished. Never changes. */
export abstract class Thread {
  /** Only declared: to define a field in a class with so many heirs would double what each of them costs to make. */
  declare private knownClosing: Closing | undefined;

  abstract step(byte: number): Thread | undefined;

  /** If set, `step` takes no byte but these. */
  get hints(): Hints {
    return undefined;
  }

  /** The value may end here. */
  get isWhole(): boolean {
    return false;
  }

  /** Threads with one name differ only in what follows their container. */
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

/** After the value. */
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

/** The text so far fits several branches of the schema. */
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

/** Twins are merged, or nested branches would multiply with each level. */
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
