// A run, and what befalls it. Those moments are spans, not events on the run's span, so that they are
// sent while it lasts and need not be kept until it ends.

import type { RunEvent } from "../../record/activity.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, isKind } from "../../record/decode.js";
import type { Closing } from "../../record/events.js";
import { BOOKKEEPING } from "../../record/events.js";
import type { Measurement } from "./metrics.js";
import { keyValues, nanoseconds, within } from "./otlp.js";
import {
  type Chain,
  placeInRun,
  runContext,
  type Sketch,
  secondsBetween,
  timeOf,
  uriOf,
  witnessOf,
} from "./span.js";

const EVENTS_MAX = 128;

/** From the run's last record, which is its closing if it has one. */
export async function runSketch(chain: Chain, last: Decoded): Promise<Sketch | undefined> {
  const opening = await chain.find(last.run);
  if (opening?.kind !== "run/open") return undefined;
  const closing = last.kind === "run/close" ? last : undefined;
  const { server, sandbox, record: opened } = opening;
  const { record } = closing ?? opening;
  const [start, end] = [timeOf(opened), timeOf(last.record)];
  // Without a sandbox, a run may be a host's conversation, which need never close.
  const error = closing ? errorIn(closing) : sandbox && "cut_short";
  const labels = { "gen_ai.agent.name": chain.agent, ...witnessOf(record), "error.type": error };
  return {
    record,
    place: runContext(opened.id),
    name: server ? `server ${server.name}` : `invoke_agent ${chain.agent}`,
    start,
    end,
    error,
    attributes: {
      "gen_ai.operation.name": server ? undefined : "invoke_agent",
      "lorica.intent.uri": closing && uriOf(chain.agent, opened),
      "lorica.policy": opening.policy,
      "lorica.level": closing?.level,
      "process.exit.code": closing?.code,
      "lorica.unfinished": closing ? undefined : true,
    },
    extras: { links: server && [runContext(server.of)] },
    measurements:
      closing && !server ? [["gen_ai.invoke_agent.duration", secondsBetween(start, end), labels]] : [],
  };
}

function errorIn({ code, limit, error, terminated }: Closing): string | undefined {
  if (terminated) return "terminated";
  if (limit) return "limit";
  return error || code !== 0 ? "failure" : undefined;
}

/** A record of Lorica's own that is neither a call nor a run's end, if it is worth a span. */
export async function momentSketch(chain: Chain, event: Decoded): Promise<Sketch | undefined> {
  const { record, act } = event;
  const time = timeOf(record);
  const moment = { record, place: placeInRun(record), start: time, end: time };
  const level = {
    "lorica.level": "standing" in event ? event.standing.level : undefined,
    "lorica.report_only": event.kind === "containment.report" || undefined,
  };
  if (act) return { ...moment, name: `operator ${act.statement.act}`, attributes: level };
  if (isKind(event, BOOKKEEPING)) return undefined;
  switch (event.kind) {
    case "run/activity":
      if (record.outcome.status !== "blocked") return undefined;
      return { ...moment, ...(await refusalsIn(chain, record, event.events)) };
    case "run/quarantine":
      return { ...moment, name: "quarantine", error: "quarantined" };
    case "run/plea":
      return { ...moment, name: "plea" };
    case "containment":
    case "containment.report": {
      if (!event.finding) return { ...moment, name: "level", attributes: level };
      const attributes = { "lorica.finding": event.finding.kind, ...level };
      const measurements = [["lorica.findings", 1, { ...attributes, ...witnessOf(record) }]] as const;
      return { ...moment, name: `finding ${event.finding.kind}`, error: "finding", attributes, measurements };
    }
    case "newer":
    case "malformed":
      return { ...moment, name: `${event.kind} record`, attributes: { "lorica.domain": record.domain } };
    // These belong to the span of a run, a call or a library's action, or add nothing to it.
    case "run/open":
    case "run/close":
    case "gate/held":
    case "gate/intent":
    case "gate/refusal":
    case "gate/outcome":
    case "foreign":
    case "run/level":
    case "run/changes":
      return undefined;
  }
}

/** What the kernel or the proxy refused. Paths and command lines stay in the record. */
async function refusalsIn(
  chain: Chain,
  record: SealedCapsule,
  all: readonly RunEvent[],
): Promise<Pick<Sketch, "name" | "start" | "error" | "extras" | "measurements">> {
  const opened = timeOf((await chain.find(record.context.session_id))?.record ?? record);
  const sealed = within(timeOf(record));
  const timeAt = (at = 0): bigint => within(opened + nanoseconds(at), 0n, sealed);
  const events = all.slice(0, EVENTS_MAX).map((event, index) => ({
    timeUnixNano: String(timeAt(event.at)),
    name: "lorica.refusal",
    attributes: keyValues({
      "lorica.capsule.uri": `${uriOf(chain.agent, record)}#context/environment/lorica/events/${index}`,
      "lorica.op": event.op,
      "lorica.times": event.times,
      ...("host" in event && { "server.address": event.host, "server.port": event.port }),
    }),
  }));
  const witness = witnessOf(record);
  return {
    name: "refusals",
    start: timeAt(all[0]?.at),
    error: "refused",
    extras: { events, droppedEventsCount: all.length - events.length || undefined },
    measurements: all.map(
      ({ op, times = 1 }): Measurement => ["lorica.refusals", times, { "lorica.op": op, ...witness }],
    ),
  };
}
