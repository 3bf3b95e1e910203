// Reads streams and files with a size limit, so that no input can exhaust memory.
import { closeSync, openSync, readSync } from "node:fs";

const CONTAINERS_MAX = 500_000;

/** The size limit for a file of certificates or keys. A system's whole root store takes about 220 KB. */
export const PEM_BYTES_MAX = 4 << 20;

/** Reads a whole stream. Throws as soon as it exceeds `bytesMax`. */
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

/**
 * Reads a whole file, and throws if it exceeds `bytesMax`. The file may be a pipe, or a device that never
 * ends.
 */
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

/**
 * True if a JSON body has too many `{` and `[`. Parsing millions of empty objects would keep the warden busy
 * for seconds.
 */
export function hasTooManyJsonContainers(body: Buffer): boolean {
  let containers = 0;
  for (const opening of "{[") {
    for (
      let at = body.indexOf(opening);
      at >= 0 && containers <= CONTAINERS_MAX;
      at = body.indexOf(opening, at + 1)
    )
      containers++;
  }
  return containers > CONTAINERS_MAX;
}

/** Reads `bytesMax` bytes at `offset`, or fewer if the file ends first. */
export function readFileRange(path: string, bytesMax: number, offset = 0): Buffer {
  const [part, file] = [Buffer.alloc(bytesMax), openSync(path, "r")];
  try {
    return part.subarray(0, readSync(file, part, 0, bytesMax, offset));
  } finally {
    closeSync(file);
  }
}
