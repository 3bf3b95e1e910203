const PARTS_MAX = 500_000;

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

/** Parsing millions of empty objects would keep the warden busy for seconds. */
export function hasTooManyParts(body: Buffer): boolean {
  let parts = 0;
  for (const opening of "{[") {
    for (let at = body.indexOf(opening); at >= 0 && parts <= PARTS_MAX; at = body.indexOf(opening, at + 1))
      parts++;
  }
  return parts > PARTS_MAX;
}
