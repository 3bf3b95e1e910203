import { closeSync, openSync, readSync } from "node:fs";

const PARTS_MAX = 500_000;

/** Of certificates or keys. All the roots that a system trusts take about 220 KB. */
export const PEM_BYTES_MAX = 4 << 20;

/** All of a stream. Throws as soon as that is too much. */
export async function readAtMost(
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  bytesMax: number,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > bytesMax) throw new Error(`it is over the limit of ${bytesMax} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The same for a file, which may be a pipe or a device that never ends. */
export function readFileAtMost(path: string, bytesMax: number): Buffer {
  const file = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    for (let bytes = 0; bytes <= bytesMax; ) {
      const chunk = Buffer.allocUnsafe(1 << 16);
      const length = readSync(file, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      bytes += length;
    }
    throw new Error(`it is over the limit of ${bytesMax} bytes`);
  } finally {
    closeSync(file);
  }
}

/** Parsing millions of empty objects would keep the warden busy for seconds. */
export function hasTooManyParts(body: Buffer): boolean {
  let parts = 0;
  for (const opening of "{[") {
    for (let at = body.indexOf(opening); at >= 0 && parts <= PARTS_MAX; at = body.indexOf(opening, at + 1))
      parts++;
  }
  return parts > PARTS_MAX;
}

/** Shorter where the file ends. */
export function readPart(path: string, bytesMax: number, offset = 0): Buffer {
  const [part, file] = [Buffer.alloc(bytesMax), openSync(path, "r")];
  try {
    return part.subarray(0, readSync(file, part, 0, bytesMax, offset));
  } finally {
    closeSync(file);
  }
}
