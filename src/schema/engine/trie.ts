/**
 * Bytes stored as a string, one byte in each character. Strings are faster to join, compare and hash than
 * arrays.
 */
export type ByteString = string;

export function toUtf8Bytes(text: string): ByteString {
  return /[^\0-\x7f]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

export interface TrieEntry {
  readonly text: ByteString;
  readonly id: number;
}

export function compareByText(a: TrieEntry, b: TrieEntry): number {
  return a.text < b.text ? -1 : a.text > b.text ? 1 : 0;
}

/**
 * A byte trie in flat arrays. Nodes are numbered breadth first, so a node's children are consecutive. Node 0
 * is the root.
 */
export class Trie {
  /** The byte that leads to each node. */
  readonly bytes: Uint8Array;
  readonly depths: Int32Array;
  /** A node's children run from `children[node]` up to `children[node + 1]`. */
  readonly children: Int32Array;
  /**
   * The ids of the entries, sorted by text. The entries at or below a node run from `first[node]` up to
   * `end[node]`. Those before `exactEnd[node]` end exactly at that node.
   */
  readonly ids: Int32Array;
  readonly first: Int32Array;
  readonly exactEnd: Int32Array;
  readonly end: Int32Array;

  /** `entries` must be sorted by `compareByText`. */
  constructor(entries: readonly TrieEntry[]) {
    const [bytes, depths, first, end] = [[0], [0], [0], [entries.length]];
    const children: number[] = [];
    const exactEnd: number[] = [];
    for (let node = 0; node < bytes.length; node++) {
      const depth = depths[node] as number;
      const stop = end[node] as number;
      let at = first[node] as number;
      while (at < stop && (entries[at] as TrieEntry).text.length === depth) at++;
      exactEnd.push(at);
      children.push(bytes.length);
      while (at < stop) {
        const byte = (entries[at] as TrieEntry).text.charCodeAt(depth);
        first.push(at);
        while (at < stop && (entries[at] as TrieEntry).text.charCodeAt(depth) === byte) at++;
        end.push(at);
        bytes.push(byte);
        depths.push(depth + 1);
      }
    }
    children.push(bytes.length);
    this.bytes = new Uint8Array(bytes);
    this.depths = new Int32Array(depths);
    this.children = new Int32Array(children);
    this.ids = new Int32Array(entries.map(({ id }) => id));
    this.first = new Int32Array(first);
    this.exactEnd = new Int32Array(exactEnd);
    this.end = new Int32Array(end);
  }

  /** Returns the child that `byte` leads to, or 0 if there is none. */
  child(node: number, byte: number): number {
    let low = this.children[node] as number;
    let high = (this.children[node + 1] as number) - 1;
    while (low <= high) {
      const middle = (low + high) >>> 1;
      const found = this.bytes[middle] as number;
      if (found === byte) return middle;
      if (found < byte) low = middle + 1;
      else high = middle - 1;
    }
    return 0;
  }

  nextBytes(node: number): number[] {
    const bytes: number[] = [];
    const stop = this.children[node + 1] as number;
    for (let child = this.children[node] as number; child < stop; child++)
      bytes.push(this.bytes[child] as number);
    return bytes;
  }

  /** True if some entry ends exactly at `node`. */
  endsAt(node: number): boolean {
    return (this.exactEnd[node] as number) > (this.first[node] as number);
  }
}
