import { checkedId, fileText, type TokenTable, tableOf, unreadable } from "./table.js";

const LINE = /^([A-Za-z0-9+/]+={0,2}|=)[ \t]+(\d+)$/;

/** Reads a .tiktoken file. Each line has a token's bytes in base64 and its rank, which is its id. Special tokens are not listed. */
export function readTiktoken(text: string, eos: readonly unknown[]): TokenTable {
  if (typeof text !== "string") throw unreadable("give the text of the .tiktoken file");
  const tokens: Uint8Array[] = [];
  for (const [index, line] of fileText(text)
    .split(/\r\n?|\n/)
    .entries()) {
    if (line.trim() === "") continue;
    const [, base64, rank] = LINE.exec(line.trim()) ?? [];
    if (!base64) throw unreadable(`line ${index + 1} is not a token in base64 followed by its rank`);
    const id = checkedId(Number(rank));
    if (tokens[id]) throw unreadable(`line ${index + 1} repeats rank ${id}`);
    tokens[id] = Buffer.from(base64, "base64");
  }
  return tableOf(tokens, eos);
}
