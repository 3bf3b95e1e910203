// `lorica log --format`. It is a separate module so that plain `lorica log` does not load the formats.
import type { Decoded } from "../../../record/decode.js";
import { type LogFilter, passesFilter } from "../../../record/filter.js";
import { ActionReader, type LogAction } from "../../log-formats/actions.js";
import { CSV_HEADER, csvRow } from "../../log-formats/csv.js";
import { ocsfLines } from "../../log-formats/ocsf.js";

/** Prints the format's header, and returns a function that prints a record's actions that pass the filter. */
export function createActionPrinter(
  format: "csv" | "ocsf",
  agent: string,
  filter: LogFilter,
): (event: Decoded) => void {
  const reader = new ActionReader();
  const lineOf = format === "csv" ? csvRow : ocsfLines(agent);
  const isSelected = ({ time, status }: LogAction): boolean => passesFilter(time, status, filter);
  if (format === "csv") process.stdout.write(CSV_HEADER);
  return (event) => {
    const text = reader.actionsOf(event).filter(isSelected).map(lineOf).join("");
    if (text) process.stdout.write(text);
  };
}
