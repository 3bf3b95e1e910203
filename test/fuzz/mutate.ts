// Turns valid samples into near misses. The same seed gives the same mutations.

/** A whole number from 0 up to, but not including, `below`. */
export type Random = (below: number) => number;

const NUMBERS = ["0", "-1", "1.5", "255", "65536", "4294967296", "9007199254740993", "1e308", "1e999"];
const MARKS = [
  ..."\0\t\n\r \"'\\/#%*+,-.:;<=>?@[]{}()|^$~`é—\u2028\ufeff🌱",
  "\\ud800",
  "__proto__",
  "..",
  "/*",
];
const ODD_JSON = [
  ...NUMBERS,
  ...["null", "true", '""', '"0"', '"\\ud800"', '"constructor"', '"__proto__"', "[]", "[null]", "[[]]", "{}"],
  '{"toString":0,"valueOf":0}',
  '{"length":1}',
  '{"__proto__":null}',
  `${"[".repeat(20_000)}${"]".repeat(20_000)}`,
  `${'{"a":'.repeat(10_000)}0${"}".repeat(10_000)}`,
];
const PLACEHOLDER = "a value goes here";

/** Xorshift. */
export function seeded(seed: number): Random {
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  return (below) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * below);
  };
}

export function pick<Item>(random: Random, items: readonly Item[]): Item {
  return items[random(items.length)] as Item;
}

function splice(bytes: Buffer, at: number, dropped: number, added: Buffer | string): Buffer {
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + dropped)]);
}

/** Chooses one way to lengthen the sample, by repeating a stretch of it or a mark, to any number of bytes. */
export function stretcher(random: Random, sample: Buffer): (bytes: number) => Buffer {
  const at = random(sample.length + 1);
  const own = sample.subarray(at, at + 1 + random(pick(random, [1, 4, 16, 64])));
  const unit = random(3) > 0 && own.length > 0 ? own : pick(random, MARKS);
  // A pattern is slowest on what almost matches.
  const ending = random(2) === 0 ? pick(random, MARKS) : "";
  const dropped = random(4) === 0 ? sample.length : 0;
  return (bytes) => {
    const run = Buffer.alloc(bytes - (bytes % Buffer.byteLength(unit)), unit);
    return splice(sample, at, dropped, Buffer.concat([run, Buffer.from(ending)]));
  };
}

function extremeLength(random: Random, bytes: Buffer, at: number): Buffer {
  const width = pick(random, [1, 2, 3, 4]);
  const [top, left] = [256 ** width, bytes.length - at - width];
  const value = pick(random, [0, 1, top - 1, top / 2, top / 2 - 1, left, left + 1, left - 1]);
  const field = Buffer.alloc(width);
  field.writeUIntBE((value + top) % top, 0, width);
  return splice(bytes, at, width, random(2) === 0 ? field : field.reverse());
}

function extremeNumber(random: Random, bytes: Buffer, at: number): Buffer {
  const digits = /\d+/.exec(bytes.toString("latin1", at));
  return digits ? splice(bytes, at + digits.index, digits[0].length, pick(random, NUMBERS)) : bytes;
}

/** Swaps one value of the JSON on one line. Changes to bytes seldom leave JSON that parses. */
function otherValue(random: Random, bytes: Buffer): Buffer | undefined {
  const lines = bytes.toString().split("\n");
  const index = random(lines.length);
  let values = 0;
  try {
    const document = JSON.parse(lines[index] ?? "");
    JSON.stringify(document, (_, value) => (++values ? value : undefined));
    let until = random(values);
    const marked = JSON.stringify(document, (_, value) =>
      until-- === 0 ? (random(8) === 0 ? undefined : PLACEHOLDER) : value,
    );
    lines[index] = marked.replace(`"${PLACEHOLDER}"`, () => pick(random, ODD_JSON));
    return Buffer.from(lines.join("\n"));
  } catch {
    return undefined;
  }
}

function mutateOnce(random: Random, bytes: Buffer, samples: readonly Buffer[]): Buffer {
  const at = random(bytes.length + 1);
  const other = pick(random, samples);
  const from = random(other.length);
  return pick(random, [
    () => splice(bytes, at, 1, Buffer.of((bytes[at] ?? 0) ^ (1 << random(8)))),
    () => splice(bytes, at, random(2), pick(random, MARKS)),
    () => splice(bytes, at, 1 + random(16), ""),
    () => splice(bytes, at, random(16), other.subarray(from, from + random(64))),
    () => bytes.subarray(0, at),
    () => stretcher(random, bytes)(2 ** random(16)),
    () => extremeLength(random, bytes, at),
    () => extremeNumber(random, bytes, at),
  ])();
}

export function mutate(random: Random, samples: readonly Buffer[]): Buffer {
  let bytes = pick(random, samples);
  for (let rounds = pick(random, [1, 1, 1, 2, 2, 4]); rounds > 0; rounds--)
    bytes = (random(2) === 0 && otherValue(random, bytes)) || mutateOnce(random, bytes, samples);
  return bytes;
}
