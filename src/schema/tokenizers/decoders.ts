// Reproduces the decoder of a tokenizer.json for single tokens. A token must decode to the same bytes
// wherever it occurs in a JSON text, so other decoders are refused.
import { z } from "zod";
import { NO_TEXT, unsupportedTokenizer } from "./table.js";

/** A decoder or a normalizer in a tokenizer.json. */
export const TokenizerStep = z.looseObject({
  type: z.string(),
  pattern: z.object({ String: z.string().optional(), Regex: z.string().optional() }).optional(),
  content: z.string().optional(),
  replacement: z.string().optional(),
  get decoders() {
    return z.array(TokenizerStep).optional();
  },
  get normalizers() {
    return z.array(TokenizerStep).optional();
  },
});
export type TokenizerStep = z.infer<typeof TokenizerStep>;

type Decode = (piece: string) => Uint8Array;

// In any other order, a step could act across tokens, or on the bytes of an incomplete character.
const SENTENCEPIECE_ORDER = /^((Replace|Metaspace) )*(ByteFallback )?(Fuse (Strip )?)?$/;
const BYTE_PIECE = /^<0x([0-9A-Fa-f]{2})>$/;

export function flattenSteps(step: TokenizerStep): TokenizerStep[] {
  return step.type === "Sequence" ? (step.decoders ?? step.normalizers ?? []).flatMap(flattenSteps) : [step];
}

export function createTokenDecoder(decoder: TokenizerStep | null | undefined): Decode {
  if (!decoder) throw unsupportedTokenizer("no decoder");
  const steps = flattenSteps(decoder);
  const order = steps.map(({ type }) => `${type} `).join("");
  if (order === "ByteLevel ") return decodeByteLevel;
  if (!SENTENCEPIECE_ORDER.test(order))
    throw unsupportedTokenizer(`the decoder ${steps.map(({ type }) => type).join(", then ")}`);
  // After Fuse, Strip trims only the ends of the whole text, where JSON ignores spaces.
  if (steps.some(({ type, content }) => type === "Strip" && content !== " "))
    throw unsupportedTokenizer("a Strip decoder for anything but spaces");

  const edits = steps.filter(({ type }) => type === "Replace" || type === "Metaspace").map(createReplacer);
  const hasBytes = order.includes("ByteFallback");
  return (piece) => {
    const text = edits.reduce((edited, edit) => edit(edited), piece);
    const hex = hasBytes && BYTE_PIECE.exec(text)?.[1];
    return hex ? Buffer.from(hex, "hex") : Buffer.from(text);
  };
}

export function isByteLevel(decode: Decode): boolean {
  return decode === decodeByteLevel;
}

function createReplacer(step: TokenizerStep): (piece: string) => string {
  if (step.type === "Replace") {
    const from = step.pattern?.String;
    if (!from) throw unsupportedTokenizer("a Replace decoder whose pattern is not a plain string");
    return (piece) => piece.split(from).join(step.content ?? "");
  }
  const mark = step.replacement ?? "▁";
  const dropsMarksAtStart = step.prepend_scheme !== "never" && step.add_prefix_space !== false;
  return (piece) => {
    const parts = piece.split(mark);
    // The decoder drops every space marker from the first token of a text. A token with a marker after a
    // letter can therefore decode in two ways, so it gets no text and is never allowed.
    return dropsMarksAtStart && parts.slice(0, -1).some(Boolean) ? "" : parts.join(" ");
  };
}

/**
 * Inverts GPT-2's byte alphabet. A printable Latin-1 byte maps to itself, and the other bytes map, in order,
 * to U+0100 and up.
 */
const BYTE_OF_LETTER = ((): Int16Array => {
  const table = new Int16Array(512).fill(-1);
  for (let byte = 0, spare = 256; byte < 256; byte++) {
    const isPrintable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    table[isPrintable ? byte : spare++] = byte;
  }
  return table;
})();

function decodeByteLevel(piece: string): Uint8Array {
  if (piece === "") return NO_TEXT;
  const bytes = new Uint8Array(piece.length);
  for (let at = 0; at < piece.length; at++) {
    const byte = BYTE_OF_LETTER[piece.charCodeAt(at)] ?? -1;
    if (byte < 0) return Buffer.from(piece); // The real decoder also passes such a token through.
    bytes[at] = byte;
  }
  return bytes;
}
