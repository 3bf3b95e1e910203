// Formats rules as lines of a prompt, and measures and compares their text.
import { estimateTokens } from "../recall.js";
import { isInForce, type Rule } from "./model.js";

/**
 * Returns one line for each full rule. Merged rules share one line for each tool, or for each set of tools
 * with the same rules.
 */
export function formatRuleLines(rules: readonly Rule[]): string[] {
  const shown = rules.filter((rule) => isInForce(rule) && rule.form !== "silent");
  const isMerged = ({ form, brief, tool }: Rule): boolean => form === "merged" && Boolean(brief && tool);
  const toolsByBrief = groupValues(shown.filter(isMerged).map(({ brief = "", tool = "" }) => [brief, tool]));
  const briefsByTools = groupValues(
    Array.from(toolsByBrief, ([brief, tools]) => [tools.sort().join(", "), brief]),
  );
  return [
    ...shown.filter((rule) => !isMerged(rule)).map(({ text }) => `- ${text}`),
    ...Array.from(briefsByTools, ([tools, briefs]) => `- ${tools}: ${briefs.join("; ")}`),
  ];
}

export function estimateRuleTokens(rules: readonly Rule[]): number {
  return estimateTokens(formatRuleLines(rules).join("\n"));
}

export function wordSet(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}_]+/gu));
}

/** Returns the Jaccard similarity of two sets, or 0 if both are empty. */
export function jaccard<Member>(a: ReadonlySet<Member>, b: ReadonlySet<Member>): number {
  const shared = [...a].filter((member) => b.has(member)).length;
  return shared / (a.size + b.size - shared || 1);
}

function groupValues(pairs: readonly (readonly [string, string])[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const [key, member] of pairs) groups.set(key, [...new Set([...(groups.get(key) ?? []), member])]);
  return groups;
}
