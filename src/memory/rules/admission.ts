// Adds rules to a rulebook, and applies the owner's edits. Each function returns a new state.
import { hash } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { type Book, type NewRule, type Rule, TEXT_CHARACTERS_MAX, withRules } from "./model.js";

const EVIDENCE_MAX = 4;
const DISMISSED_MAX = 2000;
export const SCHEMA_CHARACTERS_MAX = 20_000;

/**
 * Derives a rule's id. Ids are sealed in the ledger, so `source` must be either public or impossible to
 * guess.
 */
export function ruleIdOf(source: string): string {
  return hash("sha256", source).slice(0, 12);
}

/** Adds a rule, unless it was dismissed. If the rule already exists, only its evidence is added. */
export function admit(book: Book, given: NewRule): Book {
  if (book.dismissed.includes(given.id)) return book;
  if (book.rules.some(({ id }) => id === given.id))
    return withRules(book, (rule) => (rule.id === given.id ? citing(rule, given.evidence) : rule));
  const isConstraint = given.tool !== undefined && given.schema !== undefined && given.schema !== true;
  const rule: Rule = {
    ...given,
    text: oneLine(given.text),
    brief: given.brief && oneLine(given.brief),
    schema:
      isConstraint && JSON.stringify(given.schema).length <= SCHEMA_CHARACTERS_MAX ? given.schema : undefined,
    status: given.status ?? "active",
    isPinned: given.isPinned ?? false,
    form: "whole",
    isSpared: false,
    helped: 0,
    harmed: 0,
    broken: 0,
  };
  return { ...book, rules: [...book.rules, rule] };
}

/** Adds evidence to a rule. Only the first item and the latest few are kept. */
export function citing(rule: Rule, evidence: readonly string[]): Rule {
  const [first, ...later] = new Set([...rule.evidence, ...evidence]);
  return first === undefined ? rule : { ...rule, evidence: [first, ...later.slice(1 - EVIDENCE_MAX)] };
}

/**
 * Removes a rule so that no rollback restores it. A new refusal can teach it again, because the limit behind
 * it still exists.
 */
export function remove(book: Book, id: string): Book {
  const dismissed = book.rules.flatMap((rule) =>
    rule.id !== id ? [] : isFromOthers(rule) ? id : (rule.cause ?? []),
  );
  return {
    ...withRules(withoutTrialOf(book, id), (rule) => (rule.id === id ? [] : rule)),
    dismissed: [...book.dismissed, ...dismissed].slice(-DISMISSED_MAX),
  };
}

/** Activates a rule that the owner has reviewed, without a trial. */
export function approve(book: Book, id: string): Book {
  return withRules(withoutTrialOf(book, id), (rule) =>
    rule.id === id ? { ...rule, status: "active", author: undefined } : rule,
  );
}

/** Suspends the rules from these agents that the owner has not reviewed, even those that passed a trial. */
export function suspect(book: Book, authors: readonly string[]): Book {
  const restorable = book.trials.flatMap(({ change }) => ("before" in change ? change.before : []));
  const ids = [...book.rules, ...restorable]
    .filter(({ author }) => author && authors.includes(author))
    .map(({ id }) => id);
  return withRules(ids.reduce(withoutTrialOf, book), (rule) =>
    ids.includes(rule.id) ? { ...rule, status: "suspect" } : rule,
  );
}

export function pin(book: Book, id: string): Book {
  return withRules(approve(book, id), (rule) =>
    rule.id === id ? { ...rule, isPinned: true, form: "whole" } : rule,
  );
}

export function unpin(book: Book, id: string): Book {
  return withRules(book, (rule) => (rule.id === id ? { ...rule, isPinned: false } : rule));
}

/** Sets the token budget and undoes all compaction, so that a larger budget brings back silenced rules. */
export function withBudget(book: Book, budget: number): Book {
  const trials = book.trials.filter(({ change }) => "added" in change);
  return withRules({ ...book, budget, trials }, (rule) => ({ ...rule, form: "whole" }));
}

/** Finds the one rule whose id starts with `wanted`. */
export function findRule({ rules }: Book, wanted: string): Rule {
  const [rule, other] = rules.filter(({ id }) => wanted !== "" && id.startsWith(wanted.toLowerCase()));
  if (rule && !other) return rule;
  const problem = other ? `"${wanted}" could mean several rules` : `this agent has no rule "${wanted}"`;
  throw new LoricaError("RULE_UNKNOWN", problem, "`lorica agent rules` lists them");
}

function isFromOthers({ origin }: Rule): boolean {
  return origin === "mentor" || origin === "firm" || origin === "quorum";
}

function withoutTrialOf(book: Book, id: string): Book {
  const trials = book.trials.flatMap((trial) => {
    if ("added" in trial.change) return trial.change.added === id ? [] : trial;
    const before = trial.change.before.filter((rule) => rule.id !== id);
    return before.length > 0 ? { ...trial, change: { before } } : [];
  });
  return { ...book, trials };
}

function oneLine(text: string): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return (
    line.length > TEXT_CHARACTERS_MAX ? `${line.slice(0, TEXT_CHARACTERS_MAX - 1)}…` : line
  ).toWellFormed();
}
