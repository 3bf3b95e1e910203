// The ledger is permanent, so no credential may enter it.
import { redactCommand, redactText } from "../../base/secrets.js";
import type { Change } from "../../sandbox/workspace/changes.js";

const COMMAND_CHARACTERS_MAX = 8192;
const NAMING_FIELDS = ["path", "to", "host", "needs", "request", "movedTo", "error"] as const;

/** A command line as it may stand in a permanent record. */
export function recordedCommand(argv: readonly string[], secrets: readonly string[]): string[] {
  let room = COMMAND_CHARACTERS_MAX;
  // Redacted first: a credential that is cut in two no longer looks like one.
  return redactCommand(argv, secrets).flatMap((argument) => {
    const kept = room <= 0 ? [] : argument.length < room ? argument : `${argument.slice(0, room)}[cut]`;
    room = argument.length < room ? Math.max(room - argument.length - 1, 1) : 0;
    return kept;
  });
}

/** An argument that holds a credential often becomes a file's name next. */
export function redactNames<Item extends object>(item: Item, secrets: readonly string[]): Item {
  const redacted: Partial<Record<(typeof NAMING_FIELDS)[number], string>> = { ...item };
  for (const field of NAMING_FIELDS)
    if (redacted[field]) redacted[field] = redactText(redacted[field], secrets);
  return redacted as Item;
}

export function* redactChanges(changes: Iterable<Change>, secrets: readonly string[]): Generator<Change> {
  for (const change of changes) yield redactNames(change, secrets);
}
