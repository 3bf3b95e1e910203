// What a tokenizer.json's decoder makes of one token, wherever in a JSON text that token stands.
import { z } from "zod";
import { NO_TEXT, unsupported } from "./table.js";

/** A decoder or a normalizer. */
export const Step = z.looseObject({
  type: z.string(),
  pattern: z.object({ String: z.string().optional(), Regex: z.string().optional() }).optional(),
  content: z.string().optional(),
  replacement: z.string().optional(),
  get decoders() {
    return z.array(Step).optional();
  },
  get normalizers() {
    return z.array(Step).optional();
  },
});
export type Step = z.infer<typeof Step>;

type Decode = (piece: string) => Uint8Array;

// In any other order a step could act across tokens, or on the bytes of a character that is half written.
const SENTENCEPIECE_ORDER = /^((Replace|Metaspace) )*(ByteFallback )?(Fuse (Strip )?)?$/;
const BYTE_PIECE = /^<0x([0-9A-Fa-f]{2})>$/;

export function stepsOf(step: Step): Step[] {
  return step.type === "Sequence" ? (step.decoders ?? step.normalizers ?? []).flatMap(stepsOf) : [step];
}

export function decoderFor(decoder: Step | null | undefined): Decode {
  if (!decoder) throw unsupported("no decoder");
  const steps = stepsOf(decoder);
  const order = steps.map(({ type }) => `${type} `).join("");
  if (order === "ByteLevel ") return decodeByteLevel;
  if (!SENTENCEPIECE_ORDER.test(order))
    throw unsupported(`the decoder ${steps.map(({ type }) => type).join(", then ")}`);
  // After Fuse it trims only the ends of the whole text, where a space means nothing to JSON.
  if (steps.some(({ type, content }) => type === "Strip" && content !== " "))
    throw unsupported("a Strip decoder for anything but spaces");

  const edits = steps.filter(({ type }) => type === "Replace" || type === "Metaspace").map(editFor);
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

function editFor(step: Step): (piece: string) => string {
  if (step.type === "Replace") {
    const from = step.pattern?.String;
    if (!from) throw unsupported("a Replace decoder whose pattern is not a plain string");
    return (piece) => piece.split(from).join(step.content ?? "");
  }
  const mark = step.replacement ?? "▁";
  const dropsMarksAtStart = step.prepend_scheme !== "never" && step.add_prefix_space !== false;
  return (piece) => {
    const parts = piece.split(mark);
    // The first token of a text loses all its marks. One that has a mark after a letter so has two readings.
    return dropsMarksAtStart && parts.slice(0, -1).some(Boolean) ? "" : parts.join(" ");
  };
}

/** GPT-2's alphabet: a printable Latin-1 byte stands for itself, and the others, in order, for U+0100 on. */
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
    if (byte < 0) return Buffer.from(piece); // As the decoder does with a token from outside its alphabet.
    bytes[at] = byte;
  }
  return bytes;
}
