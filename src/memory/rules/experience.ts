// Updates a rulebook from events in the ledger. No model is involved.
import { admit } from "./admission.js";
import { withinCount } from "./bounds.js";
import { type Book, concerns, isInForce, type NewRule, type Rule, withRules } from "./model.js";
import { afterResult } from "./trials.js";

/**
 * An event to learn from. If `isInTask` is set, the outcome is judged by the task's check and not by the call
 * itself.
 */
export type Experience =
  | {
      readonly kind: "refusal";
      readonly tool: string;
      readonly lessons: readonly NewRule[];
      readonly isInTask: boolean;
    }
  | { readonly kind: "call"; readonly tool: string; readonly worked: boolean; readonly isInTask: boolean }
  | { readonly kind: "task"; readonly tools: readonly string[]; readonly passed: boolean };

type Of<Kind> = Extract<Experience, { kind: Kind }>;

export function afterExperience(book: Book, experience: Experience): Book {
  if (experience.kind === "refusal") return afterRefusal(book, experience);
  return experience.kind === "call" ? afterCall(book, experience) : afterTask(book, experience);
}

function afterRefusal(book: Book, { tool, lessons, isInTask }: Of<"refusal">): Book {
  const isBroken = (rule: Rule): boolean => lessons.some(({ id }) => id === rule.id);
  if (!book.rules.some(isBroken)) return withinCount(lessons.reduce(admit, book));
  const unsilenced = withRules(counting(book, "broken", isBroken), (rule) =>
    isBroken(rule) && rule.form === "silent" ? { ...rule, form: "merged" } : rule,
  );
  const next = lessons.reduce(admit, {
    ...unsilenced,
    calls: { ...book.calls, broken: book.calls.broken + 1 },
  });
  return isInTask ? next : afterResult(next, { tools: [tool], isGood: false, isTask: false });
}

function afterCall(book: Book, { tool, worked, isInTask }: Of<"call">): Book {
  const isFollowed = (rule: Rule): boolean =>
    rule.tool === tool && rule.status === "active" && rule.schema !== false;
  if (!book.rules.some(isFollowed)) return book;
  const next = { ...book, calls: { ...book.calls, kept: book.calls.kept + 1 } };
  if (isInTask || !worked) return next;
  return afterResult(counting(next, "helped", isFollowed), { tools: [tool], isGood: true, isTask: false });
}

function afterTask(book: Book, { tools, passed }: Of<"task">): Book {
  const credited = counting(book, passed ? "helped" : "harmed", (rule) => concerns(rule, tools));
  return afterResult(credited, { tools, isGood: passed, isTask: true });
}

function counting(book: Book, count: "helped" | "harmed" | "broken", applies: (rule: Rule) => boolean): Book {
  return withRules(book, (rule) =>
    isInForce(rule) && applies(rule) ? { ...rule, [count]: rule[count] + 1 } : rule,
  );
}
