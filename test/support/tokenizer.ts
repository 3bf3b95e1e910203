/** A SentencePiece tokenizer.json in which a byte's id is its value. */
export const BYTE_TOKENIZER = {
  model: {
    type: "BPE",
    vocab: Object.fromEntries(
      Array.from({ length: 256 }, (_, byte) => [`<0x${byte.toString(16).padStart(2, "0")}>`, byte]),
    ),
  },
  added_tokens: [
    { id: 256, content: "</s>", special: true },
    { id: 257, content: "<pad>", special: true },
  ],
  decoder: { type: "ByteFallback" },
};
export const EOS = 256;
export const PAD = 257;
