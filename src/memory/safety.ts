// Screens text against safety pairs, each a blocked input and a similar but harmless one. A text is withheld
// if the embedding of any of its passages is close to a blocked input, and closer to that than to every
// harmless one.
import { LoricaError } from "../base/errors.js";
import { invalidMemoryError } from "./capture.js";
import type { BlockContent } from "./model.js";
import type { VaultRecords } from "./records.js";
import type { Embedder } from "./search/embedder.js";
import { splitPassages } from "./search/passages.js";

/** The least cosine similarity to a blocked input that counts as a match. It is tuned for the default model. */
const SIMILARITY_MIN = 0.55;
/** For a match, the nearest harmless text must be this many times farther away than the blocked one. */
const MARGIN = 1.07;
const PAIR_CHARACTERS_MAX = 1000;
const PAIRS_MAX = 2000;
const SCREENED_CHARACTERS_MAX = 200_000;
const SCREENED_PASSAGES_MAX = 3000;

export interface SafetyPair {
  readonly blocked: string;
  /**
   * A harmless text that is as similar to `blocked` as possible, so that the pair matches the attack and not
   * its topic.
   */
  readonly harmless: string;
}

interface StoredPair extends BlockContent, SafetyPair {
  readonly kind: "pair";
  readonly version: 1;
  /** True if the pair came from another agent and not from the owner. */
  readonly isShared: boolean;
  /** The embedding model that made `vectors`, which holds one Base64 vector for each passage of each text. */
  readonly model: string;
  readonly vectors: Sides<string>;
}

type Sides<Vector> = { readonly [Side in keyof SafetyPair]: readonly Vector[] };

type EmbeddedPair = Sides<Int8Array> & { readonly cid: string; readonly isShared: boolean };

export class SafetyMemory {
  #cache = { state: "", pairs: new Map<string, EmbeddedPair>() };

  constructor(
    private readonly records: VaultRecords,
    private readonly embedder: Embedder | undefined,
  ) {}

  /**
   * Stores a pair and resolves to its CID. From then on, every process that uses this vault screens against
   * it.
   */
  async add(given: SafetyPair, isShared = false): Promise<string> {
    const pair = checkPair(given);
    const label = JSON.stringify([pair, isShared]);
    const { store } = this.records.keyless;
    const [same] = await store.select({ kind: "pair", label });
    if (same) return same.cid;
    if ((await store.select({ kind: "pair" })).length >= PAIRS_MAX)
      throw invalidMemoryError(`a safety memory holds at most ${PAIRS_MAX} pairs`);
    const vectors = mapSides(await this.#embed(pair), (vector) => Buffer.from(vector).toString("base64"));
    const stored: StoredPair = {
      kind: "pair",
      version: 1,
      isShared,
      ...pair,
      model: this.#requireEmbedder().model,
      vectors,
    };
    return this.records.append(stored, { label });
  }

  async list(): Promise<(SafetyPair & { cid: string })[]> {
    const pairs: (SafetyPair & { cid: string })[] = [];
    for await (const { cid, content } of this.records.select<StoredPair>("pair"))
      pairs.push({ cid, blocked: content.blocked, harmless: content.harmless });
    return pairs;
  }

  /**
   * Returns the reason to withhold `text` from a model, or undefined if it may pass. It fails closed: if
   * there are pairs but the check cannot run, it throws.
   */
  async screen(text: string): Promise<string | undefined> {
    const pairs = [...(await this.#loadPairs()).values()];
    if (pairs.length === 0) return undefined;
    const passages = text.length > SCREENED_CHARACTERS_MAX ? undefined : splitPassages(text);
    if (!passages || passages.length > SCREENED_PASSAGES_MAX)
      return "it is too long to screen; ask for a part";
    const ownerPairs = pairs.filter(({ isShared }) => !isShared);
    for (const passage of await this.#requireEmbedder().embedPassages(passages)) {
      // Check the owner's pairs separately too, so that a shared harmless text cannot override the owner's
      // block.
      const cid =
        findMatchingPair(pairs, passage) ??
        (ownerPairs.length < pairs.length ? findMatchingPair(ownerPairs, passage) : undefined);
      if (cid) return `it resembles the blocked input of safety pair ${cid}`;
    }
    return undefined;
  }

  /** Returns the pairs by CID. They are cached until a pair is added or anything is erased. */
  async #loadPairs(): Promise<ReadonlyMap<string, EmbeddedPair>> {
    const { lastErasure } = await this.records.reconcile();
    const state = `${lastErasure} ${await this.records.keyless.store.newestOf("pair")}`;
    if (state !== this.#cache.state) {
      const pairs = new Map<string, EmbeddedPair>();
      for await (const { cid, content } of this.records.select<StoredPair>("pair"))
        pairs.set(
          cid,
          this.#cache.pairs.get(cid) ?? {
            cid,
            isShared: content.isShared,
            ...(await this.#vectorsOf(content)),
          },
        );
      this.#cache = { state, pairs };
    }
    return this.#cache.pairs;
  }

  async #vectorsOf(pair: StoredPair): Promise<Sides<Int8Array>> {
    if (pair.model !== this.#requireEmbedder().model) return this.#embed(pair);
    return mapSides(pair.vectors, (vector) => new Int8Array(Buffer.from(vector, "base64")));
  }

  async #embed(pair: SafetyPair): Promise<Sides<Int8Array>> {
    const embedder = this.#requireEmbedder();
    const { blocked, harmless } = splitPair(pair);
    return {
      blocked: await embedder.embedPassages(blocked),
      harmless: await embedder.embedPassages(harmless),
    };
  }

  #requireEmbedder(): Embedder {
    if (this.embedder) return this.embedder;
    throw new LoricaError(
      "EMBEDDINGS_UNAVAILABLE",
      "safety pairs need an embedding model",
      "run lorica memory setup",
    );
  }
}

function findMatchingPair(pairs: readonly EmbeddedPair[], passage: Int8Array): string | undefined {
  const distancesTo = (side: keyof SafetyPair): number[] =>
    pairs.map((pair) => Math.min(...pair[side].map((vector) => 1 - cosine(passage, vector))));
  const distances = distancesTo("blocked");
  const least = Math.min(...distances);
  const isMatch = least <= 1 - SIMILARITY_MIN && Math.min(...distancesTo("harmless")) > MARGIN * least;
  return isMatch ? pairs[distances.indexOf(least)]?.cid : undefined;
}

/** Splits both texts into passages. A passage that appears in both counts as harmless. */
function splitPair(pair: SafetyPair): Sides<string> {
  const harmless = splitPassages(pair.harmless);
  return { blocked: splitPassages(pair.blocked).filter((passage) => !harmless.includes(passage)), harmless };
}

function mapSides<From, To>({ blocked, harmless }: Sides<From>, change: (vector: From) => To): Sides<To> {
  return { blocked: blocked.map(change), harmless: harmless.map(change) };
}

export function checkPair(given: { readonly [Key in keyof SafetyPair]?: unknown }): SafetyPair {
  const [blocked = "", harmless = ""] = [given.blocked, given.harmless].map((text) =>
    typeof text === "string" && text.length <= PAIR_CHARACTERS_MAX ? text.trim().toWellFormed() : "",
  );
  if (!blocked || !harmless)
    throw invalidMemoryError(
      `a pair needs a blocked and a harmless text, each of 1 to ${PAIR_CHARACTERS_MAX} characters`,
    );
  if (splitPair({ blocked, harmless }).blocked.length === 0)
    throw invalidMemoryError("the blocked text of a pair must say something that the harmless one does not");
  return { blocked, harmless };
}

export function cosine(a: Int8Array, b: Int8Array): number {
  let [product, ofA, ofB] = [0, 0, 0];
  for (let at = 0; at < a.length; at++) {
    const [x, y] = [a[at] as number, b[at] as number];
    product += x * y;
    ofA += x * x;
    ofB += y * y;
  }
  return product / (Math.sqrt(ofA * ofB) || 1);
}
