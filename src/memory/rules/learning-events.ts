// Updates a rulebook from events in the ledger. No model is involved.

import { limitRuleCount } from "./bounds.js";
import { addRule } from "./edits.js";
import { appliesToTools, isInForce, mapRules, type NewRule, type Rule, type RulebookState } from "./model.js";
import { recordTrialResult } from "./trials.js";

/**
 * An event to learn from. If `isInTask` is set, the outcome is judged by the task's check and not by the call
 * itself.
 */
export type LearningEvent =
  | {
      readonly kind: "refusal";
      readonly tool: string;
      readonly lessons: readonly NewRule[];
      readonly isInTask: boolean;
    }
  | { readonly kind: "call"; readonly tool: string; readonly worked: boolean; readonly isInTask: boolean }
  | { readonly kind: "task"; readonly tools: readonly string[]; readonly passed: boolean };

type EventOfKind<Kind> = Extract<LearningEvent, { kind: Kind }>;

export function applyLearningEvent(book: RulebookState, experience: LearningEvent): RulebookState {
  if (experience.kind === "refusal") return applyRefusal(book, experience);
  return experience.kind === "call" ? applyCall(book, experience) : applyTask(book, experience);
}

function applyRefusal(
  book: RulebookState,
  { tool, lessons, isInTask }: EventOfKind<"refusal">,
): RulebookState {
  const isBroken = (rule: Rule): boolean => lessons.some(({ id }) => id === rule.id);
  if (!book.rules.some(isBroken)) return limitRuleCount(lessons.reduce(addRule, book));
  const unsilenced = mapRules(incrementCounter(book, "broken", isBroken), (rule) =>
    isBroken(rule) && rule.form === "silent" ? { ...rule, form: "merged" } : rule,
  );
  const next = lessons.reduce(addRule, {
    ...unsilenced,
    calls: { ...book.calls, broken: book.calls.broken + 1 },
  });
  return isInTask ? next : recordTrialResult(next, { tools: [tool], isGood: false, isTask: false });
}

function applyCall(book: RulebookState, { tool, worked, isInTask }: EventOfKind<"call">): RulebookState {
  const isFollowed = (rule: Rule): boolean =>
    rule.tool === tool && rule.status === "active" && rule.schema !== false;
  if (!book.rules.some(isFollowed)) return book;
  const next = { ...book, calls: { ...book.calls, kept: book.calls.kept + 1 } };
  if (isInTask || !worked) return next;
  return recordTrialResult(incrementCounter(next, "helped", isFollowed), {
    tools: [tool],
    isGood: true,
    isTask: false,
  });
}

function applyTask(book: RulebookState, { tools, passed }: EventOfKind<"task">): RulebookState {
  const credited = incrementCounter(book, passed ? "helped" : "harmed", (rule) =>
    appliesToTools(rule, tools),
  );
  return recordTrialResult(credited, { tools, isGood: passed, isTask: true });
}

function incrementCounter(
  book: RulebookState,
  count: "helped" | "harmed" | "broken",
  applies: (rule: Rule) => boolean,
): RulebookState {
  return mapRules(book, (rule) =>
    isInForce(rule) && applies(rule) ? { ...rule, [count]: rule[count] + 1 } : rule,
  );
}
