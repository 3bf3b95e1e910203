// Builds the records of a run. The ledger is permanent, so whatever could hold a credential is redacted here
// first.

import { hash } from "node:crypto";
import { redactCommand, redactText } from "../../base/secrets.js";
import type { CapsuleDraft } from "../../record/capsule/model.js";
import { byPolicy, encode } from "../../record/encode.js";
import type { RecordSource, RunIdentity } from "../../record/envelope.js";
import type { Event, Fields, KindIn, Quarantined } from "../../record/events.js";
import type { Change } from "../../sandbox/workspace/changes.js";

const COMMAND_CHARACTERS_MAX = 8192;
const NAMING_FIELDS = ["path", "to", "host", "needs", "request", "movedTo", "error"] as const;
const QUARANTINE_CHARACTERS_MAX = 48 << 10;

/** The fields of a run's record other than its event. */
export interface RunRecordFields {
  readonly source: RecordSource;
  readonly status: "pending" | "success" | "failure" | "blocked";
  /** It is sealed unchanged, so it must not contain free text. */
  readonly summary: string;
  readonly time?: Date;
  readonly durationMs?: number;
}

export function buildRunRecord(
  run: RunIdentity,
  event: Event<KindIn<"run">>,
  report: RunRecordFields,
): CapsuleDraft {
  const { source, status, summary, time = new Date(), durationMs = 0 } = report;
  const opens = event.kind === "run/open";
  return encode(
    event,
    { source, run },
    {
      ...(opens ? { id: run.id } : { parent_id: run.id }),
      type: opens ? "workflow" : event.kind === "run/activity" ? "agent" : "system",
      trigger: {
        type: opens ? "user_request" : "system",
        timestamp: time,
        request: opens ? event.program : "",
      },
      authority: byPolicy(run),
      execution: { duration_ms: Math.round(durationMs) },
      outcome: { status, summary },
    },
  );
}

/**
 * Returns the opening record's fields for a command. Only the program's name stays readable in the ledger.
 */
export function commandFields(command: readonly string[]): Pick<Fields<"run/open">, "program" | "freeText"> {
  // The first word may really be a whole quoted command line or a variable assignment, so cut it at a space
  // or `=`.
  const [program = ""] = (command[0] ?? "").split(/\s|(?<==)/, 1);
  return { program, freeText: { command } };
}

/**
 * Derives a UUID from `text`. The chain accepts each id once, so if two processes derive the same one, only
 * one succeeds.
 */
export function deriveRecordId(text: string): string {
  return hash("sha256", text).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/**
 * Builds the records that list quarantined files. It splits the list, because the agent controls its size.
 */
export function buildQuarantineRecords(
  run: RunIdentity,
  all: readonly Quarantined[],
  secrets: readonly string[],
): CapsuleDraft[] {
  const parts: Quarantined[][] = [];
  let characters = Number.POSITIVE_INFINITY;
  for (const item of all.map((each) => redactNames(each, secrets))) {
    if (characters >= QUARANTINE_CHARACTERS_MAX) {
      parts.push([]);
      characters = 0;
    }
    parts.at(-1)?.push(item);
    characters += JSON.stringify(item).length;
  }
  return parts.map((quarantined) => {
    const summary = `quarantined: ${quarantined.length}`;
    return buildRunRecord(
      run,
      { kind: "run/quarantine", quarantined },
      { source: "kernel", status: "blocked", summary },
    );
  });
}

/** Redacts a command line, and shortens it if it is very long. */
export function redactCommandLine(argv: readonly string[], secrets: readonly string[]): string[] {
  let remaining = COMMAND_CHARACTERS_MAX;
  // Redact before shortening, because a credential that is cut in two would no longer be recognized.
  return redactCommand(argv, secrets).flatMap((argument) => {
    const kept =
      remaining <= 0 ? [] : argument.length < remaining ? argument : `${argument.slice(0, remaining)}[cut]`;
    remaining = argument.length < remaining ? Math.max(remaining - argument.length - 1, 1) : 0;
    return kept;
  });
}

/**
 * Redacts the paths, hosts and errors in an item. A credential in an argument often ends up in a file's name.
 */
export function redactNames<Item extends object>(item: Item, secrets: readonly string[]): Item {
  const redacted: Partial<Record<(typeof NAMING_FIELDS)[number], string>> = { ...item };
  for (const field of NAMING_FIELDS)
    if (redacted[field]) redacted[field] = redactText(redacted[field], secrets);
  return redacted as Item;
}

export function* redactChanges(changes: Iterable<Change>, secrets: readonly string[]): Generator<Change> {
  for (const change of changes) yield redactNames(change, secrets);
}
