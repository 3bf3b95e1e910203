/**
 * At most this many vectors are compared exactly. A larger index preselects them by the Hamming distance of
 * their signs.
 */
const EXACT_MAX = 1000;
/** The typical cosine similarity of unrelated texts. */
const UNRELATED_COSINE = 0.15;
/**
 * At this many vectors, half of their mean direction is removed from a query. With fewer, the mean still
 * reflects a topic.
 */
const BACKGROUND_FROM = 50;
/**
 * Beyond this many vectors, the mean is sampled. The step is odd, so that it samples both speakers of a
 * dialogue.
 */
const SAMPLE_FROM = 4000;
const SAMPLE_EVERY = 17;

/** Scales a vector to signed bytes. Only its direction matters. */
export function quantise(vector: Float32Array): Int8Array {
  const scale = 127 / (vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1);
  return Int8Array.from(vector, (value) => Math.round(value * scale));
}

/**
 * Packs a vector's sign bits, four at a time. Their order does not matter, as long as it is the same for
 * every vector.
 */
function packSigns(vector: Int8Array, into: Int32Array, start: number): void {
  const view = new DataView(vector.buffer, vector.byteOffset, vector.length);
  for (let four = 0; 4 * four + 4 <= vector.length; four++)
    (into[start + (four >> 3)] as number) |= (view.getInt32(4 * four, true) & 0x80808080) >>> (four & 7);
}

/** The embeddings of the corpus, indexed by turn number. */
export class Vectors {
  readonly #all: Int8Array[] = [];
  #signs = new Int32Array(1024);
  #sum: Int32Array | undefined;

  add(vector: Int8Array): void {
    const words = Math.ceil(vector.length / 32);
    const start = this.#all.length * words;
    if (start + words > this.#signs.length) {
      const larger = new Int32Array(2 * (start + words));
      larger.set(this.#signs);
      this.#signs = larger;
    }
    packSigns(vector, this.#signs, start);
    this.#all.push(vector);
    this.#sum ??= new Int32Array(vector.length);
    const weight =
      this.#all.length <= SAMPLE_FROM ? 1 : this.#all.length % SAMPLE_EVERY === 0 ? SAMPLE_EVERY : 0;
    if (weight > 0)
      for (let at = 0, sum = this.#sum; at < vector.length; at++)
        (sum[at] as number) += weight * (vector[at] as number);
  }

  /**
   * Removes from a query the direction that all turns have in common, such as their speakers and tone. It
   * also returns the similarity that an unrelated turn would still have.
   */
  removeBackground(asked: Float32Array): { query: Float32Array; unrelated: number } {
    const background = normalize(Float32Array.from(this.#sum ?? asked));
    const share = this.#all.length / (this.#all.length + BACKGROUND_FROM);
    const common = share * asked.reduce((sum, value, at) => sum + value * (background[at] as number), 0);
    const query = normalize(asked.map((value, at) => value - common * (background[at] as number)));
    return { query, unrelated: (1 - share) * UNRELATED_COSINE };
  }

  cosine(turn: number, query: Float32Array): number {
    const vector = this.#all[turn] as Int8Array;
    let product = 0;
    let squares = 0;
    for (let at = 0; at < vector.length; at++) {
      const value = vector[at] as number;
      product += value * (query[at] as number);
      squares += value * value;
    }
    return product / (Math.sqrt(squares) || 1);
  }

  /**
   * Returns the turns in `mask` that are closest by sign bits to the unit vector `query`, for exact
   * comparison.
   */
  candidates(query: Float32Array, mask: Uint8Array): number[] {
    const asked = new Int32Array(Math.ceil(query.length / 32));
    packSigns(Int8Array.from(query, Math.sign), asked, 0);
    const distances = signDistances(this.#signs, asked, this.#all.length);
    const atDistance = new Uint32Array(query.length + 1);
    for (let turn = 0; turn < distances.length; turn++)
      (atDistance[distances[turn] as number] as number) += mask[turn] as number;
    let [cut, slotsLeft] = [0, EXACT_MAX];
    while (cut < query.length && (atDistance[cut] as number) < slotsLeft)
      slotsLeft -= atDistance[cut++] as number;
    const chosen: number[] = [];
    for (let turn = distances.length - 1; turn >= 0; turn--) {
      const distance = distances[turn] as number;
      if (mask[turn] && (distance < cut || (distance === cut && slotsLeft-- > 0))) chosen.push(turn);
    }
    return chosen;
  }
}

function normalize(vector: Float32Array): Float32Array {
  const length = Math.hypot(...vector) || 1;
  return vector.map((value) => value / length);
}

function signDistances(signs: Int32Array, asked: Int32Array, count: number): Uint16Array {
  const distances = new Uint16Array(count);
  for (let turn = 0, at = 0; turn < count; turn++) {
    let distance = 0;
    for (let word = 0; word < asked.length; word++)
      distance += countBits((signs[at++] as number) ^ (asked[word] as number));
    distances[turn] = distance;
  }
  return distances;
}

function countBits(word: number): number {
  const pairs = (word - ((word >>> 1) & 0x55555555)) | 0;
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
