import { createRequire } from "node:module";
import {
  type CompiledSchema,
  compileSchema,
  createVocabulary,
  type Matcher,
} from "../../src/schema/public.js";

const require = createRequire(import.meta.url);
const PIECES = [
  ...[
    '{"',
    '":',
    '": ',
    '":"',
    '",',
    '", "',
    '","',
    '"}',
    '"]',
    '"}]',
    '":{"',
    '":["',
    '""',
    ' "',
    "},",
    "],",
    "[]",
    "{}",
  ],
  ...[
    'a"',
    'b":',
    'ab"',
    'a","a',
    'a","a"',
    'a":1,"a"',
    'x":1,"',
    '"a"',
    '"b"',
    'c":null}',
    '\\"',
    '\\\\"',
    'n"',
    "\\n",
  ],
  ...[
    "aa",
    "ab",
    "abc",
    "aaaa",
    "ba",
    "A1",
    "a b",
    " a",
    "a-b",
    "é",
    "北京",
    "😀",
    "\\u",
    "\\u00",
    "\\ud83d",
    "\\ude00",
  ],
  ...[
    "10",
    "12",
    "00",
    "99",
    "100",
    "1,",
    "2]",
    "0}",
    ".5",
    "-1",
    "e-",
    "e1",
    "true",
    "false",
    "null",
    "ull,",
    "  ",
    "\n ",
  ],
];

/** Every byte, and tokens that span the boundaries between JSON elements. */
export const TOKENS = [
  ...Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte)),
  ...PIECES.map((piece) => Buffer.from(piece)),
  Buffer.from("a北").subarray(0, 3),
  Buffer.from('北"').subarray(1),
  new Uint8Array(),
  new Uint8Array(),
];
export const EOS = TOKENS.length - 1;
export const vocabulary = createVocabulary({ tokens: TOKENS, eos: [EOS] });

export function allowedBy(mask: Uint32Array) {
  const tokens: number[] = [];
  mask.forEach((word, at) => {
    for (let rest = word; rest !== 0; rest &= rest - 1) tokens.push(32 * at + 31 - Math.clz32(rest & -rest));
  });
  return tokens;
}

export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (bound: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return Math.floor((((state ^ (state >>> 15)) >>> 0) / 2 ** 32) * bound);
  };
}

/** The matcher after this text, if every byte of it is allowed. */
export function matcherAfter(compiled: CompiledSchema, text: string | Uint8Array) {
  const matcher = compiled.matcher();
  return Buffer.from(text).every((byte) => matcher.accept(byte)) ? matcher : undefined;
}

export function admits(compiled: CompiledSchema, text: string | Uint8Array) {
  return matcherAfter(compiled, text)?.accept(EOS) ?? false;
}

export function compile(schema: unknown, options = {}) {
  return compileSchema(schema, vocabulary, options);
}

export function leastBudget(compiled: CompiledSchema) {
  try {
    compiled.matcher({ maxTokens: 0 });
  } catch (error) {
    return Number(/needs (\d+) tokens/.exec(error.message)[1]);
  }
}

/** Generates with `choose` until the end token. Throws at a dead end, and at text that is not UTF-8. */
export function walk(matcher: Matcher, choose: (mask: Uint32Array) => number | undefined, tokens = TOKENS) {
  const spoken: Uint8Array[] = [];
  while (!matcher.isEnded) {
    const token = choose(matcher.mask());
    if (token === undefined || !matcher.accept(token) || spoken.length > 100_000)
      throw new Error(`stuck at token ${token} after ${Buffer.concat(spoken)}`);
    spoken.push(tokens[token]);
  }
  return {
    text: new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(spoken)),
    length: spoken.length,
  };
}

/** Often prefers punctuation, or it would rarely get out of the first string. */
export function wanderer(seed: number, tokens = TOKENS) {
  const random = seeded(seed);
  const punctuation = punctuationOf(tokens);
  return (mask: Uint32Array) => {
    const has = (token: number) => mask[token >>> 5] & (1 << token);
    const favoured = random(3) === 0 ? punctuation.filter(has) : [];
    if (favoured.length > 0) return favoured[random(favoured.length)];
    const draws = Array.from({ length: 20 }, () => random(tokens.length));
    const allowed = draws.some(has) ? draws.filter(has) : allowedBy(mask);
    return allowed[random(allowed.length)];
  };
}

const punctuations = new WeakMap();

function punctuationOf(tokens: Uint8Array[]): number[] {
  const isPunctuation = (id: number) =>
    /^(\\u?|[ ,:"{}[\]]{1,3}|[ab]".*)$/.test(Buffer.from(tokens[id]).toString());
  if (!punctuations.has(tokens)) punctuations.set(tokens, [...tokens.keys()].filter(isPunctuation));
  return punctuations.get(tokens);
}

const validators = new Map();

/** Ajv, for the draft that the schema names, with its formats asserted. Without allErrors, a short tuple hides `contains`. */
export function validatorOf(schema, options = {}): (value: unknown) => boolean {
  const { $schema = "2020-12", ...rest } = typeof schema === "object" ? schema : { allOf: [schema] };
  const module = /draft-04/.test($schema)
    ? "ajv-draft-04"
    : /2020/.test($schema)
      ? "ajv/dist/2020"
      : /2019/.test($schema)
        ? "ajv/dist/2019"
        : "ajv";
  const key = module + JSON.stringify(options);
  if (!validators.has(key)) {
    const settings = {
      strict: false,
      logger: false,
      validateSchema: false,
      ownProperties: true,
      allErrors: true,
      ...options,
    };
    const ajv = require("ajv-formats")(new (require(module))({ ...settings, code: { optimize: false } }));
    validators.set(key, module === "ajv-draft-04" ? ajv : ajv.removeKeyword("id"));
  }
  const ajv = validators.get(key);
  try {
    return ajv.compile(rest);
  } finally {
    ajv.removeSchema();
  }
}
