import { decrypt, encrypt } from "../cipher.js";
import type { Conversation } from "../model.js";
import type { Records } from "../records.js";
import type { State } from "../tables.js";
import { type Analysis, analyse, passagesOf } from "./analysis.js";
import { Corpus } from "./corpus.js";
import type { Embedder } from "./embedder.js";
import { packSegment, type Segment, unpackSegment } from "./segment.js";
import { Shelf } from "./shelf.js";
import { forgetStems } from "./terms.js";

/** Raise it when analysis changes: an older index then no longer opens, and is made anew. */
const INDEX_VERSION = 1;
const SEGMENT_TURNS = 2048;
const EMBED_TURNS = 128;

export type Progress = (memories: number, share: number) => void;

interface Unembedded {
  readonly analysis: Analysis;
  readonly content: Conversation;
  readonly key: Buffer;
}

/**
 * Keeps the index in step with the store. Opening each memory would be slow, so stretches of them are kept as
 * segments, under a key that takes every share of the stretch: forgetting one memory ends its segment too.
 */
export class Indexer {
  #corpus = new Corpus();
  #state: State | undefined;
  /** What is in no segment yet, from the position `first` on. */
  #loose = { first: 0, turns: 0, analyses: [] as Analysis[] };
  readonly #context: string;
  readonly #shelf: Shelf;

  constructor(
    private readonly records: Records,
    private readonly embedder: Embedder | undefined,
    private readonly onProgress: Progress,
  ) {
    this.#shelf = new Shelf(records.custodian.store);
    this.#context = `lorica memory index v${INDEX_VERSION} ${embedder?.model ?? ""}`;
  }

  async catchUp(state: State): Promise<Corpus> {
    if (state.lastErasure !== this.#state?.lastErasure) this.drop();
    let next = this.#state?.count ?? 0;
    if (next >= state.count) return this.#corpus;
    try {
      for (const [first, last] of this.#state ? [] : await this.#shelf.segments()) {
        const segment = last < state.count ? await this.#readSegment(first, last) : undefined;
        if (!segment) continue;
        await this.#index(next, first - 1, state);
        await this.#closeSegment(first - 1, state);
        this.#corpus.addSegment(segment);
        next = last + 1;
        this.#loose.first = next;
      }
      await this.#index(next, state.count - 1, state);
    } catch (error) {
      this.drop(); // Half an index would miss things in silence.
      throw error;
    }
    this.#state = state;
    return this.#corpus;
  }

  drop(): void {
    this.#corpus = new Corpus();
    this.#state = undefined;
    this.#loose = { first: 0, turns: 0, analyses: [] };
    forgetStems();
  }

  async #index(first: number, last: number, state: State): Promise<void> {
    let batch = { analyses: [] as Analysis[], unembedded: [] as Unembedded[], turns: 0 };
    const flush = async (): Promise<void> => {
      await this.#embed(batch.unembedded);
      for (const analysis of batch.analyses) {
        this.#corpus.add(analysis);
        this.#loose.analyses.push(analysis);
        this.#loose.turns += analysis.turns.length;
        if (this.#loose.turns >= SEGMENT_TURNS) await this.#closeSegment(analysis.position, state);
        this.onProgress(analysis.position + 1, (analysis.position + 1) / state.count);
      }
      batch = { analyses: [], unembedded: [], turns: 0 };
    };
    for await (const { position, cid, content, key, vectors } of this.records.readKept<Conversation>(
      "messages",
      first,
      last,
    )) {
      const analysis = analyse(position, cid, content);
      const kept = vectors && decrypt(key, vectors, this.#context);
      if (kept) analysis.vectors = new Int8Array(kept);
      else batch.unembedded.push({ analysis, content, key });
      batch.analyses.push(analysis);
      batch.turns += analysis.turns.length;
      if (batch.turns >= EMBED_TURNS) await flush();
    }
    await flush();
  }

  /** Each memory's vectors are also kept by themselves, so that a lost segment costs no embedding. */
  async #embed(memories: readonly Unembedded[]): Promise<void> {
    if (!this.embedder || memories.length === 0) return;
    const vectors = await this.embedder.embedPassages(memories.flatMap(({ content }) => passagesOf(content)));
    const sealed = memories.map(({ analysis, key }) => {
      const bytes = Buffer.concat(
        vectors.splice(0, analysis.turns.length).map((vector) => new Uint8Array(vector.buffer)),
      );
      analysis.vectors = new Int8Array(bytes);
      return [analysis.position, encrypt(key, bytes, this.#context)] as const;
    });
    await this.#shelf.keepVectors(sealed);
  }

  async #closeSegment(last: number, state: State): Promise<void> {
    const { first, analyses } = this.#loose;
    this.#loose = { first: last + 1, turns: 0, analyses: [] };
    if (analyses.length === 0) return;
    const plain = packSegment(analyses);
    await this.#shelf.keepSegment(first, last, state, (shares) =>
      encrypt(this.records.opener.keyFor(shares, "segment"), plain, this.#context),
    );
  }

  async #readSegment(first: number, last: number): Promise<Segment | undefined> {
    const sealed = await this.#shelf.segment(first);
    const plain =
      sealed &&
      decrypt(
        this.records.opener.keyFor(this.records.custodian.store.shares.read(first, last), "segment"),
        sealed,
        this.#context,
      );
    return plain && unpackSegment(plain);
  }
}
