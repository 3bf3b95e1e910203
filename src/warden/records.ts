// The records of a run.
import { hash } from "node:crypto";
import type { CapsuleDraft } from "../record/capsule/model.js";
import { byPolicy, encode } from "../record/encode.js";
import type { Session, Source } from "../record/envelope.js";
import type { Event, Fields, KindIn, Quarantined } from "../record/events.js";
import { redactNames } from "./session/redaction.js";

const QUARANTINE_CHARACTERS_MAX = 48 << 10;

/** What a run's record says beside its event. */
export interface Report {
  readonly source: Source;
  readonly status: "pending" | "success" | "failure" | "blocked";
  /** Sealed as it is, so it must hold no free text. */
  readonly summary: string;
  readonly time?: Date;
  readonly durationMs?: number;
}

export function runRecord(run: Session, event: Event<KindIn<"run">>, report: Report): CapsuleDraft {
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

/** The fields of an opening that name its command. Only the program stays readable in the ledger. */
export function commandFields(command: readonly string[]): Pick<Fields<"run/open">, "program" | "freeText"> {
  // By mistake it may be a whole command line in quotes, or the assignment of a variable.
  const [program = ""] = (command[0] ?? "").split(/\s|(?<==)/, 1);
  return { program, freeText: { command } };
}

/** The chain takes each id once, so of two processes that derive the same, one is first. */
export function recordIdFrom(text: string): string {
  return hash("sha256", text).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/** In parts, since an agent decides how many paths there are, and how long. */
export function quarantineRecords(
  run: Session,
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
    return runRecord(
      run,
      { kind: "run/quarantine", quarantined },
      { source: "kernel", status: "blocked", summary },
    );
  });
}
