// Parses what a file or database holds at one position of a chain.
import { errorCode, errorMessage } from "../../base/errors.js";
import { isObject, type Json, type JsonObject } from "../capsule/canonical.js";
import { canonicalTime } from "../capsule/model.js";
import { parseJson } from "../capsule/parse.js";
import { member } from "../envelope.js";
import { unreadableChain } from "./chain-file.js";
import { type Flaw, flawIf, newFlaw } from "./faults.js";

/** One unparsed record from a source, or a flaw that kept the source from reading it. */
export type RawEntry =
  | {
      readonly text: string;
      /** The line on which it starts, if the source is a file. */
      readonly line?: number;
      /** The seal's fields, if a table stores them in separate columns. */
      readonly seal?: JsonObject;
      /**
       * Columns that repeat a field of the record. Queries trust them, so they must agree with the record.
       */
      readonly copies?: JsonObject;
    }
  | { readonly flaw: Flaw };

export type ParsedEntry =
  { record: JsonObject; flaw?: Flaw | undefined } | { record?: undefined; flaw: Flaw };

/**
 * Parses an entry. JSON that no ledger would write, such as a duplicate key, is returned as a flaw in the
 * chain. A syntax error in a file throws instead, because then the file is unreadable.
 */
export function parseEntry(raw: RawEntry): ParsedEntry {
  if ("flaw" in raw) return raw;
  try {
    const record = parseJson(raw.text);
    if (!isObject(record)) throw new Error("it is not an object");
    for (const [key, value] of Object.entries(raw.seal ?? {})) {
      if (key in record) throw new Error(`its content has the seal key ${key}`);
      record[key] = value;
    }
    const { copies = {} } = raw;
    const column = Object.keys(copies).find((name) => copies[name] !== columnOf(record, name));
    return { record, flaw: flawIf("column", column && `${column} differs from the record`) };
  } catch (error) {
    if (raw.line === undefined || errorCode(error) !== "JSON_SYNTAX")
      return { flaw: newFlaw("malformed", errorMessage(error)) };
    throw unreadableChain(`the record that starts on line ${raw.line} is not JSON: ${errorMessage(error)}`);
  }
}

/** The value that the named lookup column must have for this record. */
export function columnOf(record: JsonObject, column: string): Json {
  if (column === "session_id") return member(record.context, column) ?? null;
  if (column === "status") return member(record.outcome, column) ?? null;
  if (column !== "time") return member(record, column) ?? null;
  // Times are converted to UTC, so that they sort correctly as text.
  const time = member(record.trigger, "timestamp") ?? null;
  return typeof time !== "string" || time.endsWith("+00:00") ? time : (canonicalTime(time) ?? time);
}
