import type { Usage } from "../../../../record/events.js";
import type { Fields } from "./fields.js";

const STANDARD_TIERS = ["auto", "default", "standard", "unspecified", "on_demand"];

/** Collects the usage that one API reports in one answer. Its size does not grow with the answer. */
export interface UsageReader {
  /** Reads a stream event or a whole answer. Returns how many bytes of generated text it holds. */
  note(event: Fields): number;
  /** The token counts that the server has reported so far. */
  readonly tokens: Usage | undefined;
  /** What is charged besides tokens, or changes their price. */
  readonly extras: Pick<Usage, "searches" | "fileSearches" | "tier">;
  /** True once `tokens` covers the whole answer. */
  readonly isFinal: boolean;
}

/** Returns the name of a speed or service tier, unless it is the standard one. */
export function tierOf(name: unknown): string | undefined {
  const isName = typeof name === "string" && /^[a-z_]{1,20}$/.test(name);
  return isName && !STANDARD_TIERS.includes(name) ? name : undefined;
}
