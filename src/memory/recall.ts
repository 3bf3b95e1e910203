// Fits search hits into a token budget, and formats them for a prompt.
import { encode } from "@toon-format/toon";
import { invalidMemoryError } from "./capture.js";
import type { Hit, SearchOptions } from "./model.js";
import { escapePromptTags, wrapAsRecalled } from "./prompt-tags.js";

export const RECALL_TOKENS = 1000;

export interface RecallOptions extends SearchOptions {
  /** The token budget for the result, measured by an estimate that errs high. Default: 1,000. */
  readonly tokens?: number | undefined;
  readonly format?: "text" | "json" | "toon" | undefined;
}

const FORMATS: Record<NonNullable<RecallOptions["format"]>, (hits: readonly Hit[]) => string> = {
  text: (hits) =>
    hits
      .map(({ time, name, role, content, from }) =>
        `[${time.slice(0, 10)}] ${from ? `(untrusted: shared by ${from.id}) ` : ""}${name ?? role}: ${content}`.replace(
          /\r\n?|[\n\u2028\u2029]/g,
          "\n  ",
        ),
      )
      .join("\n"),
  json: (hits) => JSON.stringify(hits.map(rowOf)),
  toon: (hits) => encode(hits.map(rowOf)),
};

function rowOf({ time, name, role, content, from }: Hit): object {
  return {
    date: time.slice(0, 10),
    from: name ?? role,
    text: content,
    ...(from && { untrusted: `shared by ${from.id}` }),
  };
}

/**
 * Estimates a token count, erring high for prose. It counts one token for every four letters of a word, for
 * each digit or punctuation mark, and for every two bytes of non-ASCII text.
 */
export function estimateTokens(text: string): number {
  const pieces = text.match(/ ?[A-Za-z]{1,4}|[^A-Za-z]/gu) ?? [];
  return pieces.reduce(
    (sum, piece) => sum + (piece.charCodeAt(0) < 128 ? 1 : Math.ceil(Buffer.byteLength(piece) / 2)),
    0,
  );
}

/** Returns the best hits that fit the token budget, oldest first. */
export function chooseHits(
  hits: readonly Hit[],
  { tokens = RECALL_TOKENS, format = "text" }: RecallOptions,
): Hit[] {
  if (!Object.hasOwn(FORMATS, format))
    throw invalidMemoryError(`"${format}" is not a format`, "the formats are text, json and toon");
  if (!(tokens >= 0)) throw invalidMemoryError("`tokens` must be a number from 0");
  const chosen: Hit[] = [];
  let tokensLeft = tokens - estimateTokens(wrapAsRecalled(""));
  for (const hit of hits) {
    // An estimated token covers at most five characters, so a longer text cannot fit and need not be counted.
    const cost =
      hit.content.length > 5 * tokensLeft
        ? tokensLeft + 1
        : estimateTokens(escapePromptTags(FORMATS[format]([hit]))) + 1;
    if (cost > tokensLeft) continue;
    tokensLeft -= cost;
    chosen.unshift(hit);
  }
  return chosen.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

/** Formats hits as a tagged block for a prompt. Returns an empty string if there are none. */
export function renderHits(hits: readonly Hit[], { format = "text" }: RecallOptions): string {
  return hits.length === 0 ? "" : wrapAsRecalled(FORMATS[format](hits));
}
