// Limits the size of a rulebook. An agent chooses the tool names in its refused calls, so it could otherwise
// create rules without limit.
import { removeRule } from "./edits.js";
import { isDirective, isInForce, type Rule, type RulebookState, ruleValue } from "./model.js";

export const RULES_MAX = 500;
const BOOK_BYTES_MAX = 900_000; // A vault record holds at most a million bytes.

export function limitRuleCount(book: RulebookState): RulebookState {
  const excess = book.rules.length - RULES_MAX;
  return excess > 0 ? leastValuableFirst(book).slice(0, excess).reduce(removeRule, book) : book;
}

export function limitRulebookBytes(given: RulebookState): RulebookState {
  const fits = (book: RulebookState): boolean => Buffer.byteLength(JSON.stringify(book)) <= BOOK_BYTES_MAX;
  if (fits(given)) return given;
  let book: RulebookState = { ...given, trials: given.trials.filter(({ change }) => "added" in change) };
  for (const id of leastValuableFirst(book)) {
    if (fits(book)) break;
    book = removeRule(book, id);
  }
  return book;
}

/**
 * Lists the unpinned rules, least valuable first. Among equals the newest is first, so a flood of new rules
 * evicts only itself.
 */
function leastValuableFirst({ rules }: RulebookState): string[] {
  const tier = (rule: Rule): number => {
    if (isDirective(rule)) return 3;
    return !isInForce(rule) ? 0 : rule.schema ? 2 : 1;
  };
  return rules
    .filter(({ isPinned }) => !isPinned)
    .reverse()
    .sort((a, b) => tier(a) - tier(b) || ruleValue(a) - ruleValue(b))
    .map(({ id }) => id);
}
