// Checks the server name (SNI) in a TLS ClientHello. Many sites share one address, so without this check a
// connection to an allowed host could ask for any of the others.
import { Transform, type TransformCallback } from "node:stream";

// RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3.
const HANDSHAKE = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const HELLO_BYTES_MAX = 64 << 10;

/** What the first bytes of a connection turned out to be. */
export type ConnectionStart =
  | { readonly kind: "incomplete" | "not-tls" | "malformed" }
  | { readonly kind: "hello"; readonly serverNames: readonly string[] };

class Reader {
  #at = 0;
  constructor(private readonly bytes: Buffer) {}

  get done(): boolean {
    return this.#at === this.bytes.length;
  }

  take(length: number): Buffer {
    if (this.#at + length > this.bytes.length) throw new RangeError("a length runs past its container");
    this.#at += length;
    return this.bytes.subarray(this.#at - length, this.#at);
  }

  number(width: number): number {
    return this.take(width).readUIntBE(0, width);
  }

  vector(lengthWidth: number): Buffer {
    return this.take(this.number(lengthWidth));
  }
}

function serverNamesIn(hello: Reader): string[] {
  hello.take(2 + 32); // Version and random.
  for (const lengthWidth of [1, 2, 1]) hello.vector(lengthWidth); // Session, ciphers, compression.
  const names: string[] = [];
  while (!hello.done) {
    for (const extensions = new Reader(hello.vector(2)); !extensions.done; ) {
      const type = extensions.number(2);
      const body = new Reader(extensions.vector(2));
      while (type === SERVER_NAME && !body.done) {
        for (const list = new Reader(body.vector(2)); !list.done; ) {
          list.take(1);
          names.push(list.vector(2).toString("latin1"));
        }
      }
    }
  }
  return names;
}

/** Parses the first bytes that a client sent. A ClientHello may be split across many TLS records. */
export function parseConnectionStart(bytes: Buffer): ConnectionStart {
  const [type = 0, major] = bytes;
  // Any record type counts as TLS, because some servers skip an alert that comes before the hello.
  if (type < 20 || type > 24) return { kind: "not-tls" };
  if (major === undefined) return { kind: "incomplete" };
  if (major !== 3) return { kind: "not-tls" };

  const fragments: Buffer[] = [];
  for (let at = 0; at + 5 <= bytes.length && bytes[at] === HANDSHAKE; ) {
    const end = at + 5 + bytes.readUInt16BE(at + 3);
    if (end > bytes.length) break;
    fragments.push(bytes.subarray(at + 5, end));
    at = end;
  }
  const message = Buffer.concat(fragments);
  if (type !== HANDSHAKE || (message.length > 0 && message[0] !== CLIENT_HELLO)) return { kind: "malformed" };
  if (message.length < 4 || message.length < 4 + message.readUIntBE(1, 3)) {
    return { kind: bytes.length > HELLO_BYTES_MAX ? "malformed" : "incomplete" };
  }
  try {
    return {
      kind: "hello",
      serverNames: serverNamesIn(new Reader(new Reader(message.subarray(1)).vector(3))),
    };
  } catch {
    return { kind: "malformed" };
  }
}

/**
 * Holds back a client's first bytes until it is clear that they ask for no server other than `name`. Traffic
 * that is not TLS, and a hello without a name, pass.
 */
export class ServerNameCheck extends Transform {
  static readonly PIECES_MAX = 256; // Each chunk causes all the earlier ones to be parsed again.
  #held: Buffer[] | undefined = [];

  constructor(
    private readonly name: string,
    private readonly onMismatch: (reason: string) => void,
  ) {
    super();
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    if (!this.#held) {
      done(null, chunk);
      return;
    }
    this.#held.push(chunk);
    const bytes = Buffer.concat(this.#held);
    const opening = parseConnectionStart(bytes);
    if (opening.kind === "incomplete" && this.#held.length < ServerNameCheck.PIECES_MAX) {
      done();
      return;
    }
    this.#held = undefined;
    const reason = this.#findMismatch(opening);
    if (reason) this.onMismatch(reason);
    done(reason ? new Error(reason) : null, reason ? undefined : bytes);
  }

  #findMismatch(opening: ConnectionStart): string | undefined {
    if (opening.kind === "not-tls") return undefined;
    if (opening.kind !== "hello") return "its TLS hello is malformed";
    const other = opening.serverNames.find((name) => name.toLowerCase().replace(/\.$/, "") !== this.name);
    return other === undefined ? undefined : `its TLS hello asked for ${other.slice(0, 253)}`;
  }
}
