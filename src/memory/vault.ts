import { LoricaError } from "../base/errors.js";
import { SerialQueue } from "../base/serial-queue.js";
import { parseBucketUrl } from "./backup/bucket-url.js";
import { type Captured, capture, invalidMemoryError, parseTimeMs } from "./capture.js";
import type { MemoryRecordBuilder } from "./keyless-vault.js";
import type {
  ConversationContent,
  ForgetTarget,
  Hit,
  NewMemory,
  Provenance,
  SearchOptions,
  StoredMemory,
} from "./model.js";
import { chooseHits, type RecallOptions, renderHits } from "./recall.js";
import { type DecryptedRecord, type MemoryOptions, VaultRecords } from "./records.js";
import { SafetyMemory } from "./safety.js";
import { type Embedder, loadEmbedder } from "./search/embedder.js";
import { parseSearchFilter } from "./search/filter.js";
import { Indexer, type MemoryProgress } from "./search/indexer.js";
import { newestTurns, rankTurns } from "./search/rank.js";

const QUERY_CHARACTERS_MAX = 10_000;
const RECALL_CANDIDATES = 50;

/** An agent's encrypted, searchable memory. */
export interface Memory {
  /**
   * The embedding model used for semantic search. Until `lorica memory setup` has run, it is undefined and
   * search is lexical.
   */
  readonly embeddings: string | undefined;
  /**
   * Resolves once the memory is durable and its CID is sealed. Throws code `MEMORY_EMPTY` if all its text was
   * blank or had itself been recalled.
   */
  add(memory: NewMemory): Promise<{ readonly cid: string }>;
  /**
   * Returns one hit for each matching message, best first. It sees every add that has resolved, in any
   * process.
   */
  search(query: string, options?: SearchOptions): Promise<Hit[]>;
  /**
   * Returns the best hits as text for a prompt, within a token budget. With no query, it returns the newest
   * messages.
   */
  recall(query?: string, options?: RecallOptions): Promise<string>;
  /** Resolves to undefined if there is no such memory, or if it has been forgotten. */
  get(cid: string): Promise<StoredMemory | undefined>;
  /** Yields every memory that has not been forgotten, oldest first. */
  list(): AsyncIterable<StoredMemory>;
  /**
   * Permanently deletes memories by destroying their keys, and resolves to their CIDs. This needs no vault
   * key.
   */
  forget(target: ForgetTarget): Promise<string[]>;
  /** Waits for pending operations, then closes the vault. */
  close(): Promise<void>;
}

export interface OpenMemoryOptions extends MemoryOptions {
  /**
   * With an `s3://BUCKET/PREFIX` URL, moves the existing and all future encrypted blocks to that bucket. A
   * block is deleted locally only after it has been read back intact from S3. Keys and the index always stay
   * local. Default: the previous setting.
   */
  readonly blocks?: string | undefined;
}

/** Opens an agent's memory. Without `blocks`, nothing is created on disk until the first add. */
export async function openMemory({ blocks, ...options }: OpenMemoryOptions = {}): Promise<Memory> {
  if (blocks === undefined) return new Vault(options);
  const bucket = parseBucketUrl(blocks);
  const vault = new Vault(options);
  try {
    await (await import("./backup/replication.js")).storeBlocksOnlyAt(vault.records.keyless.store, bucket);
    await vault.records.keyless.propagateChanges();
    return vault;
  } catch (error) {
    await vault.close();
    throw error;
  }
}

/** Implements `Memory`, and adds the parts that only Lorica's own commands use. */
export class Vault implements Memory {
  readonly records: VaultRecords;
  readonly safety: SafetyMemory;
  readonly #embedder: Embedder | undefined;
  readonly #indexer: Indexer;
  /**
   * There are two queues so that adds stay in order but never wait for a search that is computing embeddings.
   */
  readonly #writes = new SerialQueue();
  readonly #searches = new SerialQueue();
  #closed = false;

  constructor(
    options: MemoryOptions,
    onProgress: MemoryProgress = () => {},
    buildRecord?: MemoryRecordBuilder,
  ) {
    this.records = new VaultRecords(options, buildRecord);
    this.#embedder = loadEmbedder(this.records.keyless.home);
    this.safety = new SafetyMemory(this.records, this.#embedder);
    this.#indexer = new Indexer(this.records, this.#embedder, onProgress);
  }

  get embeddings(): string | undefined {
    return this.#embedder?.model;
  }

  async add(memory: NewMemory): Promise<{ cid: string }> {
    return this.addCaptured(capture(memory), { expires: memory.expires });
  }

  /**
   * Stores content that `capture` has already validated and redacted. `from` marks it as shared by another
   * vault.
   */
  async addCaptured(
    captured: Captured,
    { from, expires }: { from?: Provenance | undefined; expires: NewMemory["expires"] },
  ): Promise<{ cid: string }> {
    const content: ConversationContent = { ...captured, ...(from && { from }) };
    const expiresMs = expires === undefined ? undefined : parseTimeMs(expires, "`expires`");
    return this.#enqueue(this.#writes, async () => {
      for (const cid of content.supersedes) await this.records.keyless.requireKnown(cid);
      return { cid: await this.records.append(content, { label: content.session, expiresMs }) };
    });
  }

  search(query: string, options: SearchOptions = {}): Promise<Hit[]> {
    return this.#find(query, options, () => []);
  }

  /** Returns the screened hits from which `recall` chooses. */
  async recallCandidates(query: string, options: SearchOptions): Promise<Hit[]> {
    return this.screenHits(
      await this.#find(query, { ...options, limit: options.limit ?? RECALL_CANDIDATES }, newestTurns),
    );
  }

  /** Removes hits that another vault shared and that match a safety pair. */
  async screenHits(hits: readonly Hit[]): Promise<Hit[]> {
    const passed: Hit[] = [];
    for (const hit of hits)
      if (!hit.from || !(await this.safety.screen(`${hit.name ?? hit.role}\n${hit.content}`)))
        passed.push(hit);
    return passed;
  }

  async recall(query = "", options: RecallOptions = {}): Promise<string> {
    return renderHits(chooseHits(await this.recallCandidates(query, options), options), options);
  }

  async get(cid: string): Promise<StoredMemory | undefined> {
    await this.#enqueue(this.#writes, () => this.records.reconcile());
    const opened = await this.records.find<ConversationContent>("messages", String(cid));
    return opened && toStoredMemory(opened);
  }

  async *list(): AsyncIterable<StoredMemory> {
    const { count } = await this.#enqueue(this.#writes, () => this.records.reconcile());
    yield* this.#memoriesIn(0, count - 1);
  }

  async forget(target: ForgetTarget): Promise<string[]> {
    const cids = await this.#enqueue(this.#writes, () => this.records.keyless.forget(target));
    if (cids.length > 0) void this.#searches.run(() => this.#indexer.drop());
    return cids;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#searches.drained();
    await this.#writes.drained();
    this.#indexer.drop();
    await this.#embedder?.close();
    await this.records.close();
  }

  async #find(query: string, options: SearchOptions, rankWithoutQuery: typeof newestTurns): Promise<Hit[]> {
    if (typeof query !== "string") throw invalidMemoryError("the query is not text");
    const filter = parseSearchFilter(options);
    const text = query.slice(0, QUERY_CHARACTERS_MAX).toWellFormed().trim();
    return this.#enqueue(this.#searches, async () => {
      const corpus = await this.#indexer.catchUp(await this.#writes.run(() => this.records.reconcile()));
      if (corpus.size === 0) return [];
      const ranked =
        text === ""
          ? rankWithoutQuery(corpus, filter)
          : await rankTurns(corpus, text, this.#embedder, filter);
      const memories = new Map<number, StoredMemory | undefined>();
      const hits: Hit[] = [];
      for (const { turn, score } of ranked) {
        const { position, cid, index } = corpus.locate(turn);
        if (!memories.has(position)) memories.set(position, await this.#memoryAt(position));
        const { session, from, messages = [] } = memories.get(position) ?? {};
        const message = messages[index];
        if (message)
          hits.push({
            cid,
            ...message,
            ...(session !== undefined && { session }),
            ...(from && { from }),
            score,
          });
      }
      return hits;
    });
  }

  async #memoryAt(position: number): Promise<StoredMemory | undefined> {
    for await (const memory of this.#memoriesIn(position, position)) return memory;
    return undefined;
  }

  async *#memoriesIn(first: number, last: number): AsyncIterable<StoredMemory> {
    for await (const opened of this.records.read<ConversationContent>("messages", first, last))
      yield toStoredMemory(opened);
  }

  #enqueue<Result>(queue: SerialQueue, job: () => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new LoricaError("MEMORY_CLOSED", "the memory is closed");
    return queue.run(job);
  }
}

function toStoredMemory({
  cid,
  content: { kind: _, ...fields },
  expiresMs,
}: DecryptedRecord<ConversationContent>): StoredMemory {
  return { cid, ...fields, ...(expiresMs !== undefined && { expires: new Date(expiresMs).toISOString() }) };
}
