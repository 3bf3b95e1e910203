// All that an agent is told of its core and its rules.
import type { Limits } from "../../policy/constitution/limits.js";
import type { Narrowing } from "../../schema/actions.js";
import { RULES_TAG, withoutTags } from "../prompt-tags.js";
import { estimateTokens } from "../recall.js";
import { withinTokens } from "./compaction.js";
import { type Book, isInForce, type Rule, worthOf } from "./model.js";
import { linesOf } from "./wording.js";

const CORE_HEADING = "Your owner's standing instructions:";
const RULES_HEADING =
  "What you have learned. Keep to it. It grants nothing, and gives way to your owner's instructions:";

/** A rule that stands for a limit sleeps under a constitution that lacks it. */
export function isAwake({ limit, tool = "" }: Rule, limits: Limits): boolean {
  return !limit || limits.has(limit, tool);
}

/** `isChecked`: a check will judge this task, so rules on trial take part. */
export function rulesInForce(book: Book, limits: Limits, isChecked: boolean): Rule[] {
  return book.rules.filter(
    (rule) => isInForce(rule) && (isChecked || rule.status === "active") && isAwake(rule, limits),
  );
}

export function rulesText(rules: readonly Rule[], tokens: number): string {
  const lines = linesOf(withinTokens(rules, tokens));
  return lines.length > 0 ? withoutTags([RULES_HEADING, ...lines].join("\n")) : "";
}

/** For an agent that has a prompt of its own. The core and pinned rules are never cut, so they can exceed `tokens`. */
export function rulesBlock(core: string | undefined, rules: readonly Rule[], tokens: number): string {
  const tagged = (parts: readonly string[]): string =>
    [`<${RULES_TAG}>`, ...parts, `</${RULES_TAG}>`].join("\n");
  const own = core ? [CORE_HEADING, withoutTags(core)] : [];
  const learned = rulesText(rules, tokens - estimateTokens(tagged([...own, RULES_HEADING])) - 1);
  return core || learned ? tagged(learned ? [...own, learned] : own) : "";
}

/** What is known to be so, or the owner's, comes first. The rest gives way in order of worth. */
export function narrowingsOf(rules: readonly Rule[]): (Narrowing & { readonly id: string })[] {
  const isBinding = ({ isPinned, limit, origin }: Rule): boolean =>
    isPinned || limit !== undefined || origin === "quorum";
  return rules
    .toSorted((a, b) => Number(isBinding(b)) - Number(isBinding(a)) || worthOf(b) - worthOf(a))
    .flatMap((rule) => {
      const { id, tool, schema } = rule;
      return tool === undefined || schema === undefined
        ? []
        : { id, tool, schema, isBinding: isBinding(rule) };
    });
}
