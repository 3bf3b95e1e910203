// Limits the size of a rulebook. An agent chooses the tool names in its refused calls, so it could otherwise
// create rules without limit.
import { remove } from "./admission.js";
import { type Book, isInForce, isOrder, type Rule, worthOf } from "./model.js";

export const RULES_MAX = 500;
const BOOK_BYTES_MAX = 900_000; // A vault record holds at most a million bytes.

export function withinCount(book: Book): Book {
  const excess = book.rules.length - RULES_MAX;
  return excess > 0 ? leastFirst(book).slice(0, excess).reduce(remove, book) : book;
}

export function withinBytes(given: Book): Book {
  const fits = (book: Book): boolean => Buffer.byteLength(JSON.stringify(book)) <= BOOK_BYTES_MAX;
  if (fits(given)) return given;
  let book: Book = { ...given, trials: given.trials.filter(({ change }) => "added" in change) };
  for (const id of leastFirst(book)) {
    if (fits(book)) break;
    book = remove(book, id);
  }
  return book;
}

/**
 * Lists the unpinned rules, least valuable first. Among equals the newest is first, so a flood of new rules
 * evicts only itself.
 */
function leastFirst({ rules }: Book): string[] {
  const tier = (rule: Rule): number => {
    if (isOrder(rule)) return 3;
    return !isInForce(rule) ? 0 : rule.schema ? 2 : 1;
  };
  return rules
    .filter(({ isPinned }) => !isPinned)
    .reverse()
    .sort((a, b) => tier(a) - tier(b) || worthOf(a) - worthOf(b))
    .map(({ id }) => id);
}
