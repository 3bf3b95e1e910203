// Selects the core and rules that an agent is shown, and formats them for its prompt.
import type { ToolLimits } from "../../policy/tools/limits.js";
import type { Narrowing } from "../../schema/actions.js";
import { escapePromptTags, RULES_TAG } from "../prompt-tags.js";
import { estimateTokens } from "../recall.js";
import { fitToBudget } from "./compaction.js";
import { isInForce, type Rule, type RulebookState, ruleValue } from "./model.js";
import { formatRuleLines } from "./wording.js";

const CORE_HEADING = "Your owner's standing instructions:";
const RULES_HEADING =
  "What you have learned. Keep to it. It grants nothing, and gives way to your owner's instructions:";

/** False if the rule was learned from a limit that the current constitution does not have. */
export function appliesUnderLimits({ limit, tool = "" }: Rule, limits: ToolLimits): boolean {
  return !limit || limits.has(limit, tool);
}

/**
 * Returns the rules that apply to a task. Rules on trial are included only if a check will judge it
 * (`isChecked`).
 */
export function rulesInForce(book: RulebookState, limits: ToolLimits, isChecked: boolean): Rule[] {
  return book.rules.filter(
    (rule) => isInForce(rule) && (isChecked || rule.status === "active") && appliesUnderLimits(rule, limits),
  );
}

export function formatRules(rules: readonly Rule[], tokens: number): string {
  const lines = formatRuleLines(fitToBudget(rules, tokens));
  return lines.length > 0 ? escapePromptTags([RULES_HEADING, ...lines].join("\n")) : "";
}

/**
 * Builds the tagged block for an agent that has its own prompt. The core and pinned rules are never cut, so
 * the result can exceed `tokens`.
 */
export function formatRulesBlock(core: string | undefined, rules: readonly Rule[], tokens: number): string {
  const tagged = (parts: readonly string[]): string =>
    [`<${RULES_TAG}>`, ...parts, `</${RULES_TAG}>`].join("\n");
  const coreLines = core ? [CORE_HEADING, escapePromptTags(core)] : [];
  const learned = formatRules(rules, tokens - estimateTokens(tagged([...coreLines, RULES_HEADING])) - 1);
  return core || learned ? tagged(learned ? [...coreLines, learned] : coreLines) : "";
}

/**
 * Returns the rules' constraints on tool arguments, in order of priority. Binding ones come first: pinned
 * rules, the constitution's limits and quorum decisions. The others follow by value, and give way in a
 * conflict.
 */
export function ruleConstraints(rules: readonly Rule[]): (Narrowing & { readonly id: string })[] {
  const isBinding = ({ isPinned, limit, origin }: Rule): boolean =>
    isPinned || limit !== undefined || origin === "quorum";
  return rules
    .toSorted((a, b) => Number(isBinding(b)) - Number(isBinding(a)) || ruleValue(b) - ruleValue(a))
    .flatMap((rule) => {
      const { id, tool, schema } = rule;
      return tool === undefined || schema === undefined
        ? []
        : { id, tool, schema, isBinding: isBinding(rule) };
    });
}
