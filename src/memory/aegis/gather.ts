import { hash } from "node:crypto";
import { createReadStream, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { base58 } from "@scure/base";
import { errorMessage } from "../../base/errors.js";
import { readAtMost } from "../../base/streams.js";
import { readText } from "../../base/text.js";
import type { Wallet } from "../../ledger/keys/wallet.js";
import { Kubo } from "../backup/replica.js";
import { decrypt } from "../cipher.js";
import { unreadableError } from "../import/importer.js";
import { type AegisDocument, parseAegis, parseAegisMemory } from "./documents.js";
import { CID_V0, computeCidV0 } from "./unixfs.js";

const DOCUMENT_BYTES_MAX = 32 << 20;
const LIST_BYTES_MAX = 256 << 20;

export interface AegisSource {
  readonly folder: string | undefined;
  readonly wallet: Wallet;
  /** The Kubo endpoints from which to fetch files that are not in the folder. */
  readonly ipfs: readonly string[];
  /** CIDs to start from, in addition to those in the folder's `state.json`. */
  readonly heads: readonly string[];
}

interface Chain {
  readonly lastCid?: string;
  readonly cids?: readonly { readonly cid?: string }[];
  readonly branches?: Record<string, Chain>;
}

/**
 * Collects and decrypts all of a wallet's documents, oldest first: every chain and branch, files that no
 * chain refers to, and the upload queue. `troubles` lists the documents that could not be read or verified.
 */
export async function collectAegisDocuments(
  source: AegisSource,
): Promise<{ documents: AegisDocument[]; troubles: string[] }> {
  const { folder, wallet } = source;
  const address = base58.encode(wallet.publicKey);
  const stored = folder ? [...(await readChainCids(folder, address)), ...listCids(folder)] : [];
  const queued = folder ? await readUploadQueue(folder, address) : [];
  const wanted = new Set([...source.heads, ...stored, ...queued.flatMap(({ previous }) => previous || [])]);
  const found = new Map<string, AegisDocument>();
  const troubles: string[] = [];
  for (const cid of wanted) {
    try {
      const document = parseAegis(decryptDocument(await fetchFile(source, cid), wallet, address));
      found.set(cid, document);
      if (document.previous) wanted.add(document.previous);
    } catch (error) {
      troubles.push(`${cid}: ${error instanceof SyntaxError ? "it is not JSON" : errorMessage(error)}`);
    }
  }
  for (const [cid, { previous, previousHash }] of found) {
    const before = found.get(previous ?? "")?.hash;
    if (before && previousHash && before !== previousHash)
      troubles.push(`${cid}: it does not name the hash of the memory before it`);
  }
  const hashes = new Set(Array.from(found.values(), (document) => document.hash));
  const documents = [
    ...found.values(),
    ...queued.filter((document) => !(document.hash && hashes.has(document.hash))),
  ];
  return { documents: documents.sort((a, b) => Date.parse(a.time) - Date.parse(b.time)), troubles };
}

function listCids(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => CID_V0.test(name));
  } catch (error) {
    throw unreadableError(folder, errorMessage(error));
  }
}

async function readChainCids(folder: string, address: string): Promise<string[]> {
  const cidsOf = ({ lastCid, cids = [], branches = {} }: Chain): string[] =>
    [lastCid ?? [], cids.flatMap(({ cid }) => cid ?? []), Object.values(branches).flatMap(cidsOf)].flat();
  return parseFile(join(folder, "state.json"), (text) => {
    const chains = Object.entries<Chain>(JSON.parse(text).agents ?? {});
    const walletChains = chains.filter(([name]) => name.startsWith(`${address}:`));
    if (walletChains.length === 0 && chains.length > 0)
      throw new Error(`it has no chain of wallet ${address}`);
    return walletChains.flatMap(([, chain]) => cidsOf(chain));
  });
}

/** Reads the upload queue, where AegisMemory keeps unsent memories as plaintext. */
function readUploadQueue(folder: string, address: string): Promise<AegisDocument[]> {
  return parseFile(join(folder, "queue.jsonl"), (text) =>
    text
      .split("\n")
      .flatMap((line) => (line.trim() === "" ? [] : (JSON.parse(line)?.payload?.doc ?? [])))
      .filter(({ wallet }) => wallet === address)
      .map(parseAegisMemory),
  );
}

async function parseFile<Item>(path: string, parse: (text: string) => Item[]): Promise<Item[]> {
  if (!existsSync(path)) return [];
  const text = await readText(path, LIST_BYTES_MAX);
  try {
    return parse(text);
  } catch (error) {
    throw unreadableError(path, error instanceof SyntaxError ? "it is not JSON" : errorMessage(error));
  }
}

async function fetchFile({ folder, ipfs }: AegisSource, cid: string): Promise<Buffer> {
  if (!CID_V0.test(cid)) throw new Error("it is not a CID of version 0");
  const path = folder && join(folder, cid);
  const fetchers = [
    ...(path && existsSync(path) ? [() => readAtMost(createReadStream(path), DOCUMENT_BYTES_MAX)] : []),
    ...ipfs.map((url) => () => new Kubo(url).call(`cat?arg=${cid}`, null, DOCUMENT_BYTES_MAX)),
  ];
  let failure = ipfs.length > 0 ? "no endpoint has it" : "it is not in the folder; --ipfs URL fetches it";
  for (const fetcher of fetchers) {
    try {
      const file = await fetcher();
      if (file && computeCidV0(file) === cid) return file;
      if (file) failure = "its bytes do not match its CID";
    } catch (error) {
      failure = errorMessage(error);
    }
  }
  throw new Error(failure);
}

function decryptDocument(file: Buffer, wallet: Wallet, address: string): string {
  const { data, derivationMsg, wallet: owner } = JSON.parse(file.toString());
  const key = hash("sha256", wallet.sign(Buffer.from(String(derivationMsg))), "buffer");
  const plain = decrypt(key, Buffer.from(String(data), "base64"), "");
  if (plain) return plain.toString();
  throw new Error(
    owner === address
      ? "it does not decrypt"
      : `it belongs to wallet ${String(owner).slice(0, 44)}, not to ${address}`,
  );
}
