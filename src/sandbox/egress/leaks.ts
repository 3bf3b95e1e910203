import { Transform } from "node:stream";
import { hasTooManyJsonContainers } from "../../base/streams.js";

const TLS_HANDSHAKE = 0x16;
const PREFIX_LENGTH = 16;
const MASK = "*".repeat(PREFIX_LENGTH);

/**
 * Looks for the decoy files' secret in outgoing data. It finds plain text, hex and Base64, but cannot see
 * inside TLS.
 */
export class LeakScanner {
  readonly #forms: readonly string[];

  constructor(
    secret: string | undefined,
    private readonly onLeak: (where: string) => void,
  ) {
    const part = secret?.slice(0, PREFIX_LENGTH) ?? "";
    // Base64 encodes a text in three different ways, depending on its offset.
    const shifted = [0, 1, 2].map((skip) => Buffer.from(part.slice(skip, skip + 12)).toString("base64"));
    this.#forms = secret ? [part, part.toUpperCase(), Buffer.from(part).toString("hex"), ...shifted] : [];
  }

  isIn(content: string | Buffer): boolean {
    return this.#forms.some((form) => content.includes(form));
  }

  /** Returns a copy of `content` with the secret overwritten, so that it can no longer be used or found. */
  masked(content: Buffer): Buffer {
    // Each form matches only the start of the secret, so the rest of the word is overwritten too.
    const text = this.#forms.reduce(
      (rest, form) => rest.replace(new RegExp(`${form.replaceAll("+", "\\+")}[\\w+/]*`, "g"), MASK),
      content.toString("latin1"),
    );
    return Buffer.from(text, "latin1");
  }

  /** If `content` contains the secret, reports a leak and returns the reason to refuse it. */
  refusal(content: string | Buffer, where: string): string | undefined {
    if (!this.isIn(content)) return undefined;
    this.onLeak(where);
    return "it holds a decoy credential";
  }

  /**
   * Returns a stream that passes data on, and fails as soon as the secret appears. A TLS stream is not
   * scanned.
   */
  filter(host: string, onRefused: (reason: string) => void): Transform {
    let tail: Buffer | undefined;
    let isOpaque = this.#forms.length === 0;
    return new Transform({
      transform: (chunk: Buffer, _, done) => {
        isOpaque ||= !tail && chunk[0] === TLS_HANDSHAKE && chunk[1] === 3;
        if (isOpaque) return done(null, chunk);
        const seen = tail ? Buffer.concat([tail, chunk]) : chunk;
        tail = Buffer.from(seen.subarray(-2 * PREFIX_LENGTH));
        const refused = this.refusal(seen, `a connection to ${host}`);
        if (refused) onRefused(refused);
        done(refused ? new Error(refused) : null, refused ? undefined : chunk);
      },
    });
  }
}

/** Recognises a tool result in each of the model APIs. */
function isToolResult(part: unknown): boolean {
  const { type, role, functionResponse } = (part ?? {}) as Partial<Record<string, unknown>>;
  const isOutput = typeof type === "string" && type.endsWith("_call_output");
  return type === "tool_result" || role === "tool" || isOutput || functionResponse !== undefined;
}

/**
 * Masks the decoy secret in a prompt if it appears only in tool results. An agent passes every tool result to
 * its model, so an innocent search that matched a decoy would otherwise count as a leak. If the secret is
 * anywhere else, the prompt is unchanged and the gate finds it.
 */
export function maskDecoysInToolResults(prompt: Buffer, leaks: LeakScanner): Buffer {
  if (!leaks.isIn(prompt) || hasTooManyJsonContainers(prompt)) return prompt;
  try {
    const rest = JSON.stringify(JSON.parse(prompt.toString()), (_, part) =>
      isToolResult(part) ? null : part,
    );
    return leaks.isIn(rest) ? prompt : leaks.masked(prompt);
  } catch {
    return prompt; // It is not JSON, and will be refused for that.
  }
}
