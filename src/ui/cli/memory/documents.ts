// Reads the files that people exchange: key cards, share tokens, profiles and proofs.

import { LoricaError } from "../../../base/errors.js";
import { readText } from "../../../base/text.js";
import type { KeyCard } from "../../../memory/custody/card.js";
import { parseDid } from "../../../memory/custody/did.js";

const DOCUMENT_BYTES_MAX = 4 << 20;
const LIST_BYTES_MAX = 256_000_000;
const ASK_FOR_CARD = "ask them for the file that `lorica memory card` writes";

export async function readDocument(path: string): Promise<unknown> {
  return parse(await readText(path, DOCUMENT_BYTES_MAX), path);
}

/** Reads either one JSON document on each line, or a single JSON value that spans several lines. */
export async function readDocuments(path: string): Promise<unknown[]> {
  const text = await readText(path, LIST_BYTES_MAX);
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return lines[0]?.endsWith("}") ? lines.map((line) => parse(line, path)) : [parse(text, path)].flat();
}

export async function readCard(path: string): Promise<KeyCard> {
  if (parseDid(path))
    throw new LoricaError("USAGE", "a DID or a wallet address contains no encryption key", ASK_FOR_CARD);
  const document = await readDocument(path);
  if ((document as { format?: unknown } | null)?.format !== "lorica-card")
    throw new LoricaError("USAGE", `${path} is not a key card`, ASK_FOR_CARD);
  return (await import("../../../memory/custody/card.js")).parseCard(document);
}

/** Resolves a DID, a wallet address or the path of a key card to a DID. */
export async function resolveDid(given: string): Promise<string> {
  return parseDid(given.trim()) ?? (await readCard(given)).id;
}

function parse(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new LoricaError(
      "MEMORY_UNREADABLE",
      `cannot read ${path}: it is not JSON, or was cut short`,
      "get the whole file again, as it was written",
    );
  }
}
