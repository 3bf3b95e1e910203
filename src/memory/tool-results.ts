// Formats the vault process's results as the text that the memory tools return.

import type { VaultResult } from "./process/service.js";
import { wrapAsRecalled } from "./prompt-tags.js";

const LEXICAL_NOTE = "Search is lexical, by words alone, until the owner runs `lorica memory setup`.";

export interface MemoryToolResult {
  /** Empty only if a recall found nothing. See `textForModel`. */
  readonly text: string;
  /** Set by a recall: true if `text` contains memories, and not just the agent's core and rules. */
  readonly hasMemories?: boolean;
}

/** Formats a result that contains no stored text, such as a CID or a count. */
export function formatPlain(result: object): MemoryToolResult {
  return { text: JSON.stringify(result) };
}

/** Formats a result that contains stored text, and marks it as data rather than instructions. */
export function formatStored(result: object): MemoryToolResult {
  return { text: wrapAsRecalled(JSON.stringify(result)) };
}

export function formatSearch({ hits, isSemantic }: VaultResult<"search">): MemoryToolResult {
  const { text } = formatStored(
    hits.map(({ from, ...hit }) => ({ ...hit, ...(from && { untrusted: `shared by ${from.id}` }) })),
  );
  return { text: isSemantic ? text : `${text}\n${LEXICAL_NOTE}` };
}

export function formatRecall({ rules, memories }: VaultResult<"recall">): MemoryToolResult {
  return { text: [rules, memories].filter(Boolean).join("\n"), hasMemories: memories !== "" };
}

export function formatStatus(status: VaultResult<"status">): MemoryToolResult {
  const { agent, memories, profileVersions, head, isSemantic, queued } = status;
  const search = isSemantic ? "by words and meaning" : "by words alone";
  return formatPlain({ agent, memories, profile_versions: profileVersions, head, search, queued });
}
