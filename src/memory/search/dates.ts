// Recognises dates and times in queries and messages, for ranking.

const MONTHS = "january february march april may june july august september october november december".split(
  " ",
);
const DAY = "(\\d{1,2})(?:st|nd|rd|th)?";
const WRITTEN_DATE = new RegExp(
  `\\b(?:${DAY} (?:of )?)?(${MONTHS.join("|")})\\b(?: ${DAY}\\b)?(?:,? ?(\\d{4})\\b)?`,
  "i",
);
const NUMERIC = /(?<!\d)((?:19|20)\d\d)(?!\d)(?:[-/年](\d{1,2})(?:[-/月](\d{1,2}))?)?/;
const DAY_MS = 86_400_000;
/** People mention an event in the days after it happens. */
const MENTIONED_WITHIN_MS = 7 * DAY_MS;
const TIME_MENTION =
  /\b(?:yesterday|today|tonight|tomorrow|ago|recently|(?:last|next|this) (?:week(?:end)?|month|year|night|morning|spring|summer|autumn|fall|winter|(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?)|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d|\d+ (?:years|months|weeks))\b/i;

export function mentionsTime(text: string): boolean {
  return TIME_MENTION.test(text);
}

export function asksWhen(query: string): boolean {
  return /^when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b/i.test(query);
}

/** If the query names a day, month or year, returns that period plus the week after it. */
export function findPeriod(query: string): { fromMs: number; toMs: number } | undefined {
  const [, dayBefore, monthName = "", dayAfter, speltYear] = WRITTEN_DATE.exec(query) ?? [];
  const [, year = speltYear, month, day] = speltYear ? [] : (NUMERIC.exec(query) ?? []);
  if (!year) return undefined;
  const monthIndex = speltYear
    ? MONTHS.indexOf(monthName.toLowerCase())
    : month === undefined
      ? undefined
      : Number(month) - 1;
  const date = speltYear ? (dayBefore ?? dayAfter) : day;
  const fromMs = Date.UTC(Number(year), monthIndex ?? 0, Number(date ?? 1));
  const endMs = date ? fromMs + DAY_MS : Date.UTC(Number(year), (monthIndex ?? 11) + 1);
  return { fromMs, toMs: endMs + MENTIONED_WITHIN_MS };
}
