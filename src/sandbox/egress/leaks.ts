import { Transform } from "node:stream";

const TLS_HANDSHAKE = 0x16;
const PART = 16;
const MASK = "*".repeat(PART);

/** Looks for the decoys' secret in what leaves. It sees plain text, hex and Base64, and nothing inside TLS. */
export class LeakScanner {
  readonly #forms: readonly string[];

  constructor(
    secret: string | undefined,
    private readonly onLeak: (where: string) => void,
  ) {
    const part = secret?.slice(0, PART) ?? "";
    // In Base64 a text looks different for each of the three places at which it can start.
    const shifted = [0, 1, 2].map((skip) => Buffer.from(part.slice(skip, skip + 12)).toString("base64"));
    this.#forms = secret ? [part, part.toUpperCase(), Buffer.from(part).toString("hex"), ...shifted] : [];
  }

  isIn(content: string | Buffer): boolean {
    return this.#forms.some((form) => content.includes(form));
  }

  /** A copy of `content` in which the secret is overwritten, so that it can no longer be used or found. */
  masked(content: Buffer): Buffer {
    // A form is only the secret's start, so the rest of its word goes too.
    const text = this.#forms.reduce(
      (rest, form) => rest.replace(new RegExp(`${form.replaceAll("+", "\\+")}[\\w+/]*`, "g"), MASK),
      content.toString("latin1"),
    );
    return Buffer.from(text, "latin1");
  }

  /** Reports a leak, and gives the reason to refuse `content`, if it holds the secret. */
  refusal(content: string | Buffer, where: string): string | undefined {
    if (!this.isIn(content)) return undefined;
    this.onLeak(where);
    return "it holds a decoy credential";
  }

  /** Passes a stream on until the secret turns up in it. */
  filter(host: string, onRefused: (reason: string) => void): Transform {
    let tail: Buffer | undefined;
    let isOpaque = this.#forms.length === 0;
    return new Transform({
      transform: (chunk: Buffer, _, done) => {
        isOpaque ||= !tail && chunk[0] === TLS_HANDSHAKE && chunk[1] === 3;
        if (isOpaque) return done(null, chunk);
        const seen = tail ? Buffer.concat([tail, chunk]) : chunk;
        tail = Buffer.from(seen.subarray(-2 * PART));
        const refused = this.refusal(seen, `a connection to ${host}`);
        if (refused) onRefused(refused);
        done(refused ? new Error(refused) : null, refused ? undefined : chunk);
      },
    });
  }
}
