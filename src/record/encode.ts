// Turns a typed event into a draft record. decode.ts does the reverse.
import type { CapsuleDraft } from "./capsule/model.js";
import { latestRecordVersion, type RecordSource, type RunIdentity } from "./envelope.js";
import type { Event, SignedAct } from "./events.js";

/** Who reports an event, and in which run. */
export interface EventOrigin {
  readonly source: RecordSource;
  readonly run?: (Omit<RunIdentity, "policy"> & { readonly policy?: string }) | undefined;
  readonly act?: SignedAct;
}

/** The standard sections of a record, which any Capsule Protocol reader can show. */
export type CapsuleSections = Omit<CapsuleDraft, "domain" | "context">;

/**
 * Builds the draft record for an event. Guarantees that the event's free text is left out, whatever the
 * caller passes, because the ledger is permanent. To keep that text, first put `freeTextOf(event)` in the
 * side store, and set the event's `text` to its salted hash.
 */
export function encode(
  event: Event,
  { source, run, act }: EventOrigin,
  sections: CapsuleSections,
): CapsuleDraft {
  const [name, kind] = event.kind.split("/");
  const domain = `lorica.${name}`;
  const lorica = {
    policy: run?.policy,
    ...event,
    ...(event.kind === "run/activity" && {
      events: event.events.map((each) => (each.op === "exec" ? { ...each, argv: undefined } : each)),
    }),
    freeText: undefined,
    version: latestRecordVersion(domain),
    kind,
    source,
    confined: run?.confined ?? false,
    operator: act,
  };
  return {
    ...sections,
    domain,
    trigger: { type: "system", source, ...sections.trigger },
    context: { session_id: run?.id ?? null, environment: { lorica } },
  };
}

/** The text to put in the side store for an event, if any. `decode` restores the event from it. */
export function freeTextOf(event: Event): string | undefined {
  if (event.kind !== "run/activity") return "freeText" in event ? JSON.stringify(event.freeText) : undefined;
  const commands = event.events.flatMap((each) => (each.op === "exec" ? [each.argv ?? null] : []));
  return commands.length > 0 ? JSON.stringify({ commands }) : undefined;
}

/** The `authority` section for something that the run's policy decided. */
export function byPolicy({ policy }: RunIdentity): { type: string; policy_reference: string } {
  return { type: "policy", policy_reference: `sha3_${policy}` };
}
