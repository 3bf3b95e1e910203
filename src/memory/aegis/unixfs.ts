// Computes the CID that Kubo gives a file by default, in order to verify fetched files. Kubo splits a file
// into UnixFS nodes of 256 KiB, under one root node if there are several.
import { hash } from "node:crypto";
import { base58 } from "@scure/base";
import { varint } from "../ipld.js";

const CHUNK_BYTES = 262_144;
const FILE = numberField(1, 2);

export const CID_V0 = /^Qm[1-9A-HJ-NP-Za-km-z]{44}$/;

/** The result is correct for files of up to 174 chunks (43 MiB), which fit under a single root. */
export function computeCidV0(file: Buffer): string {
  const chunks = Array.from({ length: Math.ceil(file.length / CHUNK_BYTES) }, (_, index) =>
    file.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
  );
  const leaves = chunks.map((chunk) =>
    bytesField(1, FILE, bytesField(2, chunk), numberField(3, chunk.length)),
  );
  const links = leaves.map((leaf) =>
    bytesField(2, bytesField(1, multihashOf(leaf)), bytesField(2), numberField(3, leaf.length)),
  );
  const sizes = bytesField(
    1,
    FILE,
    numberField(3, file.length),
    ...chunks.map(({ length }) => numberField(4, length)),
  );
  return base58.encode(multihashOf(Buffer.concat(leaves.length === 1 ? leaves : [...links, sizes])));
}

function multihashOf(node: Buffer): Buffer {
  return Buffer.concat([Buffer.from([0x12, 0x20]), hash("sha256", node, "buffer")]);
}

function numberField(field: number, value: number, wireType = 0): Buffer {
  return Buffer.from([
    (field << 3) | wireType,
    ...varint.encodeTo(value, new Uint8Array(varint.encodingLength(value))),
  ]);
}

function bytesField(field: number, ...parts: Buffer[]): Buffer {
  const bytes = Buffer.concat(parts);
  return Buffer.concat([numberField(field, bytes.length, 2), bytes]);
}
