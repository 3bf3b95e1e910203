// Turns records into the rows of the console's timeline, and into the detail view of one record.
import { LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import type { RunEvent } from "../../record/activity.js";
import { CALL_KINDS, callName, VERDICTS } from "../../record/calls.js";
import {
  type Decoded,
  type DecodedAs,
  decode,
  decodeAs,
  decodeWithText,
  isKind,
} from "../../record/decode.js";
import { describe } from "../../record/describe/describe.js";
import { describeDraftShare } from "../../record/describe/drafts.js";
import { describeAttemptWithError, shortPath } from "../../record/describe/phrases.js";
import { remedyForCall, remedyForEvent } from "../../record/describe/remedies.js";
import { GATE_DOMAIN, RUN_DOMAIN } from "../../record/envelope.js";
import type { KindIn } from "../../record/events.js";
import type { DetailLine, RecordDetailView, TimelineRow } from "./api-types.js";
import { type ChainQuery, type ChainView, formatJson, SHOWN_TEXT_CHARACTERS_MAX } from "./backend.js";
import { type RunContext, readRunContext } from "./runs.js";

const ROWS_PER_PAGE = 100;
/** Limits on the kernel and proxy events that are shown next to a call. */
const BATCHES_COMPARED = 20;
const EVENTS_COMPARED = 200;

type GateRecord = DecodedAs<KindIn<"gate">>;

/** The ledger query for each of the timeline's filter buttons. */
export const TIMELINE_FILTERS = {
  all: {},
  calls: { domain: GATE_DOMAIN },
  refusals: { status: "blocked" },
} as const satisfies Record<string, ChainQuery>;

/** Describes a record in one line. Paths inside its run's workspace are shown relative to it. */
export function toTimelineRow(event: Decoded, run?: RunContext): TimelineRow {
  const { sequence, trigger } = event.record;
  return { sequence, time: trigger.timestamp, ...describe(event, run?.workspace, run?.draft) };
}

/** Reads one page of the rows that match `query`, starting at sequence number `from`. */
export async function readTimelineRows(
  chain: ChainView,
  query: ChainQuery,
  from: number,
): Promise<TimelineRow[]> {
  const records = await chain.records({ ...query, afterSequence: from - 1 }, ROWS_PER_PAGE);
  const contexts = new Map<string | undefined, Promise<RunContext>>();
  return Promise.all(
    records.map(async (record) => {
      const event = await decodeWithText(record, chain);
      const context = contexts.get(event.run) ?? readRunContext(chain, event.run);
      contexts.set(event.run, context);
      // In a list of several runs' records, a relative path would not say which project it is in.
      return toTimelineRow(event, { ...(await context), ...(!query.session && { workspace: "" }) });
    }),
  );
}

export async function readRecordDetail(chain: ChainView, sequence: number): Promise<RecordDetailView> {
  const [record] = await chain.records({ afterSequence: sequence - 1 }, 1);
  if (record?.sequence !== sequence) throw new LoricaError("RECORD_UNKNOWN", "there is no such record");
  const event = await decodeWithText(record, chain);
  const context = await readRunContext(chain, event.run);
  const { workspace, draft } = context;
  const changes =
    event.kind === "run/changes"
      ? event.changes.map(({ how, path }) => ({
          text: `${how} ${shortPath(path, workspace)}${describeDraftShare([path], draft)}`,
        }))
      : [];
  return {
    record,
    row: toTimelineRow(event, context),
    remedy: remedyForCall(event),
    lines: event.kind === "run/activity" ? event.events.map((each) => toEventLine(each, context)) : changes,
    ...(isKind(event, CALL_KINDS) && { call: await compareClaimWithEvents(chain, event, context) }),
  };
}

function toEventLine(event: RunEvent, { workspace, governance }: RunContext): DetailLine {
  const text = `${event.op === "exec" ? "run " : ""}${describeAttemptWithError(event, workspace)}${event.times ? ` ×${event.times}` : ""}`;
  return { text, refused: event.refused, remedy: remedyForEvent(event, governance) };
}

/**
 * Collects what the agent claimed about a call, and the events observed between its intent and its outcome.
 */
async function compareClaimWithEvents(
  chain: ChainView,
  call: GateRecord,
  context: RunContext,
): Promise<NonNullable<RecordDetailView["call"]>> {
  const find = async (query: ChainQuery): Promise<GateRecord | undefined> =>
    decodeAs((await chain.records({ ...query, domain: GATE_DOMAIN }, 1))[0], CALL_KINDS);
  const first = (await find({ id: call.call })) ?? call;
  const verdict = first.kind === "gate/held" ? await find({ parent: first.record.id }) : first;
  const intent = verdict?.kind === "gate/intent" ? verdict : undefined;
  const outcome = intent && (await find({ parent: intent.record.id }));
  const storedText = async (gateRecord: GateRecord | undefined): Promise<string | undefined> =>
    gateRecord?.text ? chain.text(gateRecord.text) : undefined;
  const [proposed, result] = [await storedText(first), await storedText(outcome)];
  const proposal = call.model === undefined && proposed ? parseExact(proposed) : {};
  const events = intent ? await eventsDuring(chain, intent, outcome) : [];
  return {
    tool: callName(first),
    reason: decodeAs(first.record, VERDICTS, proposed)?.freeText?.reason ?? "",
    arguments: truncate(call.model === undefined ? formatJson(proposal.arguments) : (proposed ?? null)),
    effects: formatJson(proposal.effects),
    result: truncate(result ?? null),
    seen: call.confined ? events.slice(0, EVENTS_COMPARED).map((event) => toEventLine(event, context)) : null,
    unshown: Math.max(0, events.length - EVENTS_COMPARED),
  };
}

/**
 * Finds the events that happened during a call. They are sealed later, in batches, so they are matched by
 * time.
 */
async function eventsDuring(
  chain: ChainView,
  intent: GateRecord,
  outcome: GateRecord | undefined,
): Promise<RunEvent[]> {
  const session = intent.run ?? "";
  const openedMs = decode((await chain.records({ id: session }, 1))[0]).timeMs;
  // Event times are offsets from the run's start. Record times are truncated to milliseconds, so allow 1 ms.
  const from = intent.timeMs - openedMs - 1;
  const until = (outcome?.timeMs ?? Number.POSITIVE_INFINITY) - openedMs + 1;
  const batches = await chain.records(
    { session, domain: RUN_DOMAIN, type: "agent", afterSequence: intent.record.sequence },
    BATCHES_COMPARED,
  );
  return (await Promise.all(batches.map((batch) => decodeWithText(batch, chain))))
    .flatMap((batch) => (batch.kind === "run/activity" ? batch.events : []))
    .filter(({ at }) => at >= from && at <= until)
    .sort((a, b) => a.at - b.at);
}

function truncate(text: string | null): string | null {
  return text && text.length > SHOWN_TEXT_CHARACTERS_MAX
    ? `${text.slice(0, SHOWN_TEXT_CHARACTERS_MAX)}\n… (truncated; lorica log --verbose shows all of it)`
    : text;
}
