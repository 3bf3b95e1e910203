// Spans for a run, and for incidents during it: refusals, findings and operator actions. Incidents are spans
// of their own and not events on the run's span, so they can be sent at once instead of being kept until it
// ends.

import type { RunEvent } from "../../record/activity.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, isKind } from "../../record/decode.js";
import type { RunCloseFields } from "../../record/events.js";
import { BOOKKEEPING } from "../../record/events.js";
import type { Measurement } from "./metrics.js";
import { clampTime, keyValues, nanoseconds } from "./otlp.js";
import {
  capsuleUri,
  positionInRun,
  provenanceAttributes,
  type RecordLookup,
  recordTimeNs,
  runContext,
  type SpanDraft,
  secondsBetween,
} from "./span.js";

const EVENTS_MAX = 128;

/** Builds a run's span from its last record, which is the closing record if it has one. */
export async function draftRunSpan(chain: RecordLookup, last: Decoded): Promise<SpanDraft | undefined> {
  const opening = await chain.find(last.run);
  if (opening?.kind !== "run/open") return undefined;
  const closing = last.kind === "run/close" ? last : undefined;
  const { server, sandbox, record: opened } = opening;
  const { record } = closing ?? opening;
  const [start, end] = [recordTimeNs(opened), recordTimeNs(last.record)];
  // A missing close is an error only in a sandbox. An unconfined run may be a host's conversation, which may
  // never close.
  const error = closing ? runErrorType(closing) : sandbox && "cut_short";
  const labels = { "gen_ai.agent.name": chain.agent, ...provenanceAttributes(record), "error.type": error };
  return {
    record,
    position: runContext(opened.id),
    name: server ? `server ${server.name}` : `invoke_agent ${chain.agent}`,
    start,
    end,
    error,
    attributes: {
      "gen_ai.operation.name": server ? undefined : "invoke_agent",
      "lorica.intent.uri": closing && capsuleUri(chain.agent, opened),
      "lorica.policy": opening.policy,
      "lorica.draft": opening.draft?.id,
      "lorica.level": closing?.level,
      "process.exit.code": closing?.code,
      "lorica.unfinished": closing ? undefined : true,
    },
    extras: { links: server && [runContext(server.of)] },
    measurements:
      closing && !server ? [["gen_ai.invoke_agent.duration", secondsBetween(start, end), labels]] : [],
  };
}

function runErrorType({ code, limit, error, terminated }: RunCloseFields): string | undefined {
  if (terminated) return "terminated";
  if (limit) return "limit";
  return error || code !== 0 ? "failure" : undefined;
}

/** Builds the span for an incident. Returns undefined for any kind of record that has no span of its own. */
export async function draftIncidentSpan(chain: RecordLookup, event: Decoded): Promise<SpanDraft | undefined> {
  const { record, act } = event;
  const time = recordTimeNs(record);
  const instant = { record, position: positionInRun(record), start: time, end: time };
  const level = {
    "lorica.level": "standing" in event ? event.standing.level : undefined,
    "lorica.report_only": event.kind === "containment.report" || undefined,
  };
  if (act) return { ...instant, name: `operator ${act.statement.act}`, attributes: level };
  if (isKind(event, BOOKKEEPING)) return undefined;
  switch (event.kind) {
    case "run/activity":
      if (record.outcome.status !== "blocked") return undefined;
      return { ...instant, ...(await describeRefusals(chain, record, event.events)) };
    case "run/quarantine":
      return { ...instant, name: "quarantine", error: "quarantined" };
    case "run/account":
    case "run/message":
      return undefined;
    case "run/plea":
      return { ...instant, name: "plea" };
    case "containment":
    case "containment.report": {
      if (!event.finding) return { ...instant, name: "level", attributes: level };
      const attributes = { "lorica.finding": event.finding.kind, ...level };
      const measurements = [
        ["lorica.findings", 1, { ...attributes, ...provenanceAttributes(record) }],
      ] as const;
      return {
        ...instant,
        name: `finding ${event.finding.kind}`,
        error: "finding",
        attributes,
        measurements,
      };
    }
    case "newer":
    case "malformed":
      return { ...instant, name: `${event.kind} record`, attributes: { "lorica.domain": record.domain } };
    // These are part of the span of a run, a call or a library action, or are not exported.
    case "run/open":
    case "run/close":
    case "gate/held":
    case "gate/intent":
    case "gate/refusal":
    case "gate/outcome":
    case "foreign":
    case "run/level":
    case "run/changes":
    case "run/commits":
      return undefined;
  }
}

/**
 * Describes what the kernel or the proxy refused, as span events. Paths and command lines are not exported.
 */
async function describeRefusals(
  chain: RecordLookup,
  record: SealedCapsule,
  all: readonly RunEvent[],
): Promise<Pick<SpanDraft, "name" | "start" | "error" | "extras" | "measurements">> {
  const opened = recordTimeNs((await chain.find(record.context.session_id))?.record ?? record);
  const sealed = clampTime(recordTimeNs(record));
  const timeAt = (at = 0): bigint => clampTime(opened + nanoseconds(at), 0n, sealed);
  const events = all.slice(0, EVENTS_MAX).map((event, index) => ({
    timeUnixNano: String(timeAt(event.at)),
    name: "lorica.refusal",
    attributes: keyValues({
      "lorica.capsule.uri": `${capsuleUri(chain.agent, record)}#context/environment/lorica/events/${index}`,
      "lorica.op": event.op,
      "lorica.times": event.times,
      ...("host" in event && { "server.address": event.host, "server.port": event.port }),
    }),
  }));
  const provenance = provenanceAttributes(record);
  return {
    name: "refusals",
    start: timeAt(all[0]?.at),
    error: "refused",
    extras: { events, droppedEventsCount: all.length - events.length || undefined },
    measurements: all.map(
      ({ op, times = 1 }): Measurement => ["lorica.refusals", times, { "lorica.op": op, ...provenance }],
    ),
  };
}
