import type { SealedCapsule } from "../../capsule/index.js";
import type { Selection } from "../story.js";
import { type Action, ActionReader } from "./actions.js";
import { CSV_HEADER, csvRow } from "./csv.js";
import { ocsfLines } from "./ocsf.js";

/** Prints the format's header, and returns what prints the selected actions of each record. */
export function startWriting(
  format: "csv" | "ocsf",
  agent: string,
  { refusals, since, until }: Selection,
): (record: SealedCapsule) => void {
  const reader = new ActionReader();
  const lineOf = format === "csv" ? csvRow : ocsfLines(agent);
  // An action whose time cannot be read is in every range, so that no filter hides it.
  const isSelected = ({ time, status }: Action): boolean =>
    !(time < since || time > until) && (!refusals || status === "blocked");
  if (format === "csv") process.stdout.write(CSV_HEADER);
  return (record) => {
    const text = reader.actionsOf(record).filter(isSelected).map(lineOf).join("");
    if (text) process.stdout.write(text);
  };
}
