// A run, and what befalls it. Those moments are spans, not events on the run's span, so that they are
// sent while it lasts and need not be kept until it ends.
import type { SealedCapsule } from "../../capsule/index.js";
import type { Finding, Standing } from "../../containment/index.js";
import { actOf, fieldsOf } from "../../gate/index.js";
import {
  type Closing,
  CONTAINMENT_DOMAIN,
  entryOf,
  REPORT_DOMAIN,
  type RunEvent,
} from "../../warden/index.js";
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
export async function runSketch(chain: Chain, last: SealedCapsule): Promise<Sketch | undefined> {
  const opened = await chain.find(last.context.session_id);
  const opening = opened && entryOf(opened);
  if (!opened || opening?.kind !== "open") return undefined;
  const entry = entryOf(last);
  const closing = entry?.kind === "close" ? entry : undefined;
  const { server, sandbox } = opening;
  const record = closing ? last : opened;
  const [start, end] = [timeOf(opened), timeOf(last)];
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
    extras: { links: server && [runContext(String(server.of))] },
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
export async function momentSketch(chain: Chain, record: SealedCapsule): Promise<Sketch | undefined> {
  const time = timeOf(record);
  const moment = { record, place: placeInRun(record), start: time, end: time };
  const entry = entryOf(record);
  if (entry?.kind === "activity" && record.outcome.status === "blocked" && Array.isArray(entry.events))
    return { ...moment, ...(await refusalsIn(chain, record, entry.events)) };
  if (entry?.kind === "quarantine") return { ...moment, name: "quarantine", error: "quarantined" };
  if (entry?.kind === "plea") return { ...moment, name: "plea" };

  const { domain } = record;
  const { standing, finding } = fieldsOf<{ standing?: Standing; finding?: Finding }>(record, domain) ?? {};
  const level = {
    "lorica.level": standing?.level,
    "lorica.report_only": domain === REPORT_DOMAIN || undefined,
  };
  const act = actOf(record)?.statement?.act;
  if (act) return { ...moment, name: `operator ${act}`, attributes: level };
  if (domain !== CONTAINMENT_DOMAIN && domain !== REPORT_DOMAIN) return undefined;
  if (!finding) return { ...moment, name: "level", attributes: level };
  const attributes = { "lorica.finding": finding.kind, ...level };
  const measurements = [["lorica.findings", 1, { ...attributes, ...witnessOf(record) }]] as const;
  return { ...moment, name: `finding ${finding.kind}`, error: "finding", attributes, measurements };
}

/** What the kernel or the proxy refused. Paths and command lines stay in the record. */
async function refusalsIn(
  chain: Chain,
  record: SealedCapsule,
  all: readonly RunEvent[],
): Promise<Pick<Sketch, "name" | "start" | "error" | "extras" | "measurements">> {
  const opened = timeOf((await chain.find(record.context.session_id)) ?? record);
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
