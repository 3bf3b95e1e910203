// Parses dates, times and durations on the command line, and formats local times.
import { LoricaError } from "../../../base/errors.js";
import { durationToMs } from "../../../policy/constitution/values.js";

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?)?$/;

/**
 * Parses a date, a time, or a duration before now, into milliseconds since 1970. A time is local unless it
 * names a zone. For `--until`, a date without a time means the end of that day.
 */
export function parseTimeFlag(flag: "--since" | "--until" | "--before" | "--expires", text: string): number {
  const [, day, clock = flag === "--until" ? "23:59:59.999" : "00:00", zone = ""] =
    MOMENT.exec(text.trim()) ?? [];
  // Check the day first, because `Date.parse` would read 30 February as a day in March.
  const moment = new Date(day ?? "").toJSON()?.startsWith(day ?? "")
    ? Date.parse(`${day}T${clock}${zone}`)
    : ago(text);
  if (!Number.isNaN(moment)) return moment;
  throw new LoricaError(
    "TIME_INVALID",
    `${flag}: "${text}" is not a time`,
    `write a date such as 2026-05-01, a time such as 2026-05-01T09:30, or ${flag === "--expires" ? "a while such as 30d" : "a while ago such as 90m or 2d"}`,
  );
}

/** Parses a future date or time, or a duration from now. */
export function parseExpiry(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const fromNow = durationToMs(text);
  const moment = fromNow ? Date.now() + fromNow : parseTimeFlag("--expires", text);
  if (moment > Date.now()) return moment;
  throw new LoricaError(
    "TIME_INVALID",
    `--expires: ${text} is in the past`,
    "give a later date, or a while such as 30d",
  );
}

function ago(text: string): number {
  return Date.now() - (durationToMs(text.replace(/ ago$/, "")) || Number.NaN);
}

const twoDigits = (value: number): string => (Number.isNaN(value) ? "??" : String(value).padStart(2, "0"));

export function localClock(ms: number): string {
  const time = new Date(ms);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map(twoDigits).join(":");
}

export function localDay(ms: number): string {
  const time = new Date(ms);
  return [time.getFullYear(), time.getMonth() + 1, time.getDate()].map(twoDigits).join("-");
}
