import { Transform, type TransformCallback } from "node:stream";

export type Replacement = readonly [from: string, to: string];

export function replaceEach(pairs: readonly Replacement[], text: string): string {
  return pairs.reduce((result, [from, to]) => result.replaceAll(from, () => to), text);
}

/**
 * Replaces strings in a stream, even across chunks. It holds back only a chunk's tail that could be the start
 * of a match, so server-sent events are not delayed.
 */
export class StreamReplacer extends Transform {
  #held = "";

  constructor(private readonly pairs: readonly Replacement[]) {
    super();
  }

  override _transform(chunk: Buffer, _: string, done: TransformCallback): void {
    const text = replaceEach(this.pairs, this.#held + chunk.toString("latin1"));
    const safe = Math.min(text.length, ...this.pairs.map(([from]) => startOfUnfinished(text, from)));
    this.#held = text.slice(safe);
    done(null, safe > 0 ? Buffer.from(text.slice(0, safe), "latin1") : undefined);
  }

  override _flush(done: TransformCallback): void {
    done(null, this.#held ? Buffer.from(this.#held, "latin1") : undefined);
  }
}

function startOfUnfinished(text: string, sought: string): number {
  let start = Math.max(0, text.length - sought.length + 1);
  while (start < text.length && !sought.startsWith(text.slice(start))) start++;
  return start;
}
