import { errorCode, errorMessage } from "../../base/errors.js";
import { isObject, type Json, type JsonObject } from "../capsule/canonical.js";
import { canonicalTime } from "../capsule/model.js";
import { parseJson } from "../capsule/parse.js";
import { member } from "../envelope.js";
import { unreadableChain } from "./chain-file.js";
import { type Flaw, flawIf, newFlaw } from "./faults.js";

/** What a source found at one position, not parsed yet. A `flaw` is a fault that only the source can see. */
export type RawEntry =
  | {
      readonly text: string;
      /** Where it starts, if in a file. */
      readonly line?: number;
      /** The seal, where a table keeps it apart. */
      readonly seal?: JsonObject;
      /** Columns that repeat a field of the record. Queries believe them, so they must agree with it. */
      readonly copies?: JsonObject;
    }
  | { readonly flaw: Flaw };

export type Entry = { record: JsonObject; flaw?: Flaw | undefined } | { record?: undefined; flaw: Flaw };

/** JSON that no sealer writes, such as a duplicate key, is a fault of the chain. Broken JSON in a file is the file's. */
export function parseEntry(raw: RawEntry): Entry {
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

/** What a lookup column of that name must hold for this record. */
export function columnOf(record: JsonObject, column: string): Json {
  if (column === "session_id") return member(record.context, column) ?? null;
  if (column === "status") return member(record.outcome, column) ?? null;
  if (column !== "time") return member(record, column) ?? null;
  // Times in UTC sort as text.
  const time = member(record.trigger, "timestamp") ?? null;
  return typeof time !== "string" || time.endsWith("+00:00") ? time : (canonicalTime(time) ?? time);
}
