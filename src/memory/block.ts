// The block format: one line of JSON that names the previous block's CID, followed by the ciphertext. A
// block's key is stored separately, so neither erasing a memory nor replacing the vault key changes any CID.

import { hash } from "node:crypto";
import { base32nopad } from "@scure/base";
import { rejectNewerVersion } from "../base/stored.js";
import { decrypt, encrypt } from "./cipher.js";
import type { BlockContent } from "./model.js";

const FORMAT = "lorica-memory";
const VERSION = 1;
/** CID version 1, raw bytes, SHA-256, 32 bytes long. */
const CID_PREFIX = Buffer.from([0x01, 0x55, 0x12, 0x20]);

/** Returns the block's IPFS content identifier (CID). */
export function computeCid(block: Buffer): string {
  return `b${base32nopad.encode(Buffer.concat([CID_PREFIX, hash("sha256", block, "buffer")])).toLowerCase()}`;
}

function blockHeader(previous: string | null): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, previous })}\n`;
}

export function makeBlock(key: Buffer, content: BlockContent, previous: string | null): Buffer {
  const header = blockHeader(previous);
  return Buffer.concat([Buffer.from(header), encrypt(key, Buffer.from(JSON.stringify(content)), header)]);
}

/** True if the block's header names `previous` as its predecessor. This needs no key. */
export function linksTo(block: Buffer, previous: string | null): boolean {
  const header = blockHeader(previous);
  return block.toString("utf8", 0, header.length) === header;
}

/** Decrypts a block. Returns undefined if the key is wrong or the block is damaged. */
export function decryptBlock(key: Buffer, block: Buffer): BlockContent | undefined {
  const end = block.indexOf("\n") + 1;
  const header = block.toString("utf8", 0, end);
  rejectNewerVersion("a memory", Number(/"version":(\d+)/.exec(header)?.[1] ?? VERSION), VERSION);
  const plain = decrypt(key, block.subarray(end), header);
  try {
    return plain && JSON.parse(plain.toString());
  } catch {
    return undefined; // The sender of a shared block chose its key, so its plaintext can be anything.
  }
}
