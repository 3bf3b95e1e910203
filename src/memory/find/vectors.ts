/** So many are compared exactly. In a larger index, their signs choose which. */
const EXACT_MAX = 3000;
/** What texts with nothing in common still score. */
const UNRELATED_COSINE = 0.15;
/** With so many vectors, half of their mean is taken for background. In fewer, the mean is still a topic. */
const BACKGROUND_FROM = 50;

/** Scaled to fill a byte. Only its direction matters. */
export function quantise(vector: Float32Array): Int8Array {
  const scale = 127 / (vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1);
  return Int8Array.from(vector, (value) => Math.round(value * scale));
}

function packSigns(vector: Int8Array | Float32Array, into: Int32Array, start: number): void {
  for (let word = 0; word * 32 < vector.length; word++) {
    let bits = 0;
    for (let at = word * 32, end = Math.min(at + 32, vector.length); at < end; at++)
      bits = (bits << 1) | ((vector[at] as number) > 0 ? 1 : 0);
    into[start + word] = bits;
  }
}

/** One vector for each turn of the corpus, in its order. */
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
    for (let at = 0, sum = this.#sum; at < vector.length; at++) (sum[at] as number) += vector[at] as number;
  }

  /** Takes from a query what all turns have in common, such as their speakers and their tone. */
  sharpen(asked: Float32Array): { query: Float32Array; unrelated: number } {
    const background = unit(Float32Array.from(this.#sum ?? asked));
    const share = this.#all.length / (this.#all.length + BACKGROUND_FROM);
    const common = share * asked.reduce((sum, value, at) => sum + value * (background[at] as number), 0);
    const query = unit(asked.map((value, at) => value - common * (background[at] as number)));
    return { query, unrelated: (1 - share) * UNRELATED_COSINE };
  }

  cosine(turn: number, query: Float32Array): number {
    const vector = this.#all[turn] as Int8Array;
    let [product, squares] = [0, 0];
    for (let at = 0; at < vector.length; at++) {
      const value = vector[at] as number;
      product += value * (query[at] as number);
      squares += value * value;
    }
    return product / (Math.sqrt(squares) || 1);
  }

  /** The admitted turns that are worth comparing with a query of length 1. */
  candidates(query: Float32Array, admitted: Uint8Array): number[] {
    const words = Math.ceil(query.length / 32);
    const [signs, own] = [this.#signs, new Int32Array(words)];
    packSigns(query, own, 0);
    const distances = new Uint16Array(this.#all.length);
    const atDistance = new Uint32Array(query.length + 1);
    for (let turn = 0; turn < distances.length; turn++) {
      if (!admitted[turn]) continue;
      let distance = 0;
      for (let word = 0; word < words; word++)
        distance += ones((signs[turn * words + word] as number) ^ (own[word] as number));
      distances[turn] = distance;
      (atDistance[distance] as number)++;
    }
    let [cut, room] = [0, EXACT_MAX];
    while (cut < query.length && (atDistance[cut] as number) < room) room -= atDistance[cut++] as number;
    const chosen: number[] = [];
    for (let turn = distances.length - 1; turn >= 0; turn--) {
      const distance = distances[turn] as number;
      if (admitted[turn] && (distance < cut || (distance === cut && room-- > 0))) chosen.push(turn);
    }
    return chosen;
  }
}

function unit(vector: Float32Array): Float32Array {
  const length = Math.hypot(...vector) || 1;
  return vector.map((value) => value / length);
}

function ones(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
