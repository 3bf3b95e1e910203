import type { CapsuleDraft } from "./capsule/model.js";
import { type Session, type Source, versionOf } from "./envelope.js";
import type { Event, SignedAct } from "./events.js";

/** Who reports an event, and in which run. */
export interface Origin {
  readonly source: Source;
  readonly run?: (Omit<Session, "policy"> & { readonly policy?: string }) | undefined;
  readonly act?: SignedAct;
}

/** The parts of a record that the Capsule Protocol defines, and that any of its readers can show. */
export type Sections = Omit<CapsuleDraft, "domain" | "context">;

/**
 * The record of an event. It never holds the event's free text, whatever the caller passes: to keep that, put
 * `freeTextOf(event)` in the side store first, and give the event its salted hash as `text`.
 */
export function encode(event: Event, { source, run, act }: Origin, sections: Sections): CapsuleDraft {
  const [name, kind] = event.kind.split("/");
  const domain = `lorica.${name}`;
  const lorica = {
    policy: run?.policy,
    ...event,
    ...(event.kind === "run/activity" && {
      events: event.events.map((each) => (each.op === "exec" ? { ...each, argv: undefined } : each)),
    }),
    freeText: undefined,
    version: versionOf(domain),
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

/** What the side store must keep for an event, if anything. `decode` takes it back. */
export function freeTextOf(event: Event): string | undefined {
  if (event.kind !== "run/activity") return "freeText" in event ? JSON.stringify(event.freeText) : undefined;
  const commands = event.events.flatMap((each) => (each.op === "exec" ? [each.argv ?? null] : []));
  return commands.length > 0 ? JSON.stringify({ commands }) : undefined;
}

/** The authority of what a run's policy decides. */
export function byPolicy({ policy }: Session): { type: string; policy_reference: string } {
  return { type: "policy", policy_reference: `sha3_${policy}` };
}
