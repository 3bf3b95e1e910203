import { decrypt, encrypt } from "../cipher.js";
import type { ConversationContent } from "../model.js";
import type { VaultRecords } from "../records.js";
import type { VaultState } from "../tables.js";
import { analyseMemory, type MemoryAnalysis, textsToEmbed } from "./analysis.js";
import { Corpus } from "./corpus.js";
import type { Embedder } from "./embedder.js";
import { IndexStore } from "./index-store.js";
import { packSegment, type Segment, unpackSegment } from "./segment.js";
import { clearStemCache } from "./terms.js";

/** Increase it whenever the analysis changes. An older index then fails to decrypt, and is rebuilt. */
const INDEX_VERSION = 1;
const SEGMENT_TURNS = 2048;
const EMBED_TURNS = 128;

export type MemoryProgress = (memories: number, share: number) => void;

interface Unembedded {
  readonly analysis: MemoryAnalysis;
  readonly content: ConversationContent;
  readonly key: Buffer;
}

/**
 * Keeps the search index up to date with the store. Decrypting every memory at start-up would be slow, so
 * ranges of memories are saved as encrypted index segments. A segment's key is derived from every share in
 * its range, so forgetting one memory also makes its segment unreadable.
 */
export class Indexer {
  #corpus = new Corpus();
  #state: VaultState | undefined;
  /** The indexed memories that are not in a segment yet, starting at position `first`. */
  #unsaved = { first: 0, turns: 0, analyses: [] as MemoryAnalysis[] };
  readonly #context: string;
  readonly #indexStore: IndexStore;

  constructor(
    private readonly records: VaultRecords,
    private readonly embedder: Embedder | undefined,
    private readonly onProgress: MemoryProgress,
  ) {
    this.#indexStore = new IndexStore(records.keyless.store);
    this.#context = `lorica memory index v${INDEX_VERSION} ${embedder?.model ?? ""}`;
  }

  /** Indexes whatever was added since the last call. After an erasure, it rebuilds the index. */
  async catchUp(state: VaultState): Promise<Corpus> {
    if (state.lastErasure !== this.#state?.lastErasure) this.drop();
    let next = this.#state?.count ?? 0;
    if (next >= state.count) return this.#corpus;
    try {
      for (const [first, last] of this.#state ? [] : await this.#indexStore.segments()) {
        const segment = last < state.count ? await this.#readSegment(first, last) : undefined;
        if (!segment) continue;
        await this.#index(next, first - 1, state);
        await this.#closeSegment(first - 1, state);
        this.#corpus.addSegment(segment);
        next = last + 1;
        this.#unsaved.first = next;
      }
      await this.#index(next, state.count - 1, state);
    } catch (error) {
      this.drop(); // A partial index would silently miss results.
      throw error;
    }
    this.#state = state;
    return this.#corpus;
  }

  drop(): void {
    this.#corpus = new Corpus();
    this.#state = undefined;
    this.#unsaved = { first: 0, turns: 0, analyses: [] };
    clearStemCache();
  }

  async #index(first: number, last: number, state: VaultState): Promise<void> {
    let batch = { analyses: [] as MemoryAnalysis[], unembedded: [] as Unembedded[], turns: 0 };
    const flush = async (): Promise<void> => {
      await this.#embed(batch.unembedded);
      for (const analysis of batch.analyses) {
        this.#corpus.add(analysis);
        this.#unsaved.analyses.push(analysis);
        this.#unsaved.turns += analysis.turns.length;
        if (this.#unsaved.turns >= SEGMENT_TURNS) await this.#closeSegment(analysis.position, state);
        this.onProgress(analysis.position + 1, (analysis.position + 1) / state.count);
      }
      batch = { analyses: [], unembedded: [], turns: 0 };
    };
    for await (const {
      position,
      cid,
      content,
      key,
      vectors,
    } of this.records.readIncludingExpired<ConversationContent>("messages", first, last)) {
      const analysis = analyseMemory(position, cid, content);
      const kept = vectors && decrypt(key, vectors, this.#context);
      if (kept) analysis.vectors = new Int8Array(kept);
      else batch.unembedded.push({ analysis, content, key });
      batch.analyses.push(analysis);
      batch.turns += analysis.turns.length;
      if (batch.turns >= EMBED_TURNS) await flush();
    }
    await flush();
  }

  /**
   * Embeds memories, and saves each one's vectors separately, so that rebuilding a segment needs no
   * embedding.
   */
  async #embed(memories: readonly Unembedded[]): Promise<void> {
    if (!this.embedder || memories.length === 0) return;
    const vectors = await this.embedder.embedPassages(
      memories.flatMap(({ content }) => textsToEmbed(content)),
    );
    const sealed = memories.map(({ analysis, key }) => {
      const bytes = Buffer.concat(
        vectors.splice(0, analysis.turns.length).map((vector) => new Uint8Array(vector.buffer)),
      );
      analysis.vectors = new Int8Array(bytes);
      return [analysis.position, encrypt(key, bytes, this.#context)] as const;
    });
    await this.#indexStore.saveVectors(sealed);
  }

  async #closeSegment(last: number, state: VaultState): Promise<void> {
    const { first, analyses } = this.#unsaved;
    this.#unsaved = { first: last + 1, turns: 0, analyses: [] };
    if (analyses.length === 0) return;
    const plain = packSegment(analyses);
    await this.#indexStore.saveSegment(first, last, state, (shares) =>
      encrypt(this.records.keys.keyFor(shares, "segment"), plain, this.#context),
    );
  }

  async #readSegment(first: number, last: number): Promise<Segment | undefined> {
    const sealed = await this.#indexStore.segment(first);
    const plain =
      sealed &&
      decrypt(
        this.records.keys.keyFor(this.records.keyless.store.shares.read(first, last), "segment"),
        sealed,
        this.#context,
      );
    return plain && unpackSegment(plain);
  }
}
