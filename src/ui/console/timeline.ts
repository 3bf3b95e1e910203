import { LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import type { RunEvent } from "../../record/activity.js";
import { CALL_KINDS, callName, VERDICTS } from "../../record/calls.js";
import { type Decoded, type DecodedAs, decode, decodeAs, isKind, reveal } from "../../record/decode.js";
import { describe } from "../../record/describe/describe.js";
import { failedAttempt, shortPath } from "../../record/describe/phrases.js";
import { remedyForCall, remedyForEvent } from "../../record/describe/remedies.js";
import { GATE_DOMAIN, RUN_DOMAIN } from "../../record/envelope.js";
import type { KindIn } from "../../record/events.js";
import { asText, type ChainView, type Query, TEXT_CHARACTERS_MAX } from "./desk.js";
import type { Detail, Line, Row } from "./model.js";
import { contextOf, type RunContext } from "./runs.js";

const ROWS_PER_PAGE = 100;
const BATCHES_COMPARED = 20;
const EVENTS_COMPARED = 200;

type Call = DecodedAs<KindIn<"gate">>;

export const FILTERS = {
  all: {},
  calls: { domain: GATE_DOMAIN },
  refusals: { status: "blocked" },
} as const satisfies Record<string, Query>;

export function rowOf(event: Decoded, workspace = ""): Row {
  const { sequence, trigger } = event.record;
  return { sequence, time: trigger.timestamp, ...describe(event, workspace) };
}

export async function rowsFrom(chain: ChainView, query: Query, from: number): Promise<Row[]> {
  const { workspace } = await contextOf(chain, query.session);
  const records = await chain.records({ ...query, afterSequence: from - 1 }, ROWS_PER_PAGE);
  return Promise.all(records.map(async (record) => rowOf(await reveal(record, chain), workspace)));
}

export async function detailOf(chain: ChainView, sequence: number): Promise<Detail> {
  const [record] = await chain.records({ afterSequence: sequence - 1 }, 1);
  if (record?.sequence !== sequence) throw new LoricaError("RECORD_UNKNOWN", "there is no such record");
  const event = await reveal(record, chain);
  const context = await contextOf(chain, event.run);
  const { workspace } = context;
  const changes =
    event.kind === "run/changes"
      ? event.changes.map(({ how, path }) => ({ text: `${how} ${shortPath(path, workspace)}` }))
      : [];
  return {
    record,
    row: rowOf(event, workspace),
    remedy: remedyForCall(event),
    lines: event.kind === "run/activity" ? event.events.map((each) => lineOf(each, context)) : changes,
    ...(isKind(event, CALL_KINDS) && { call: await compare(chain, event, context) }),
  };
}

function lineOf(event: RunEvent, { workspace, governance }: RunContext): Line {
  const text = `${event.op === "exec" ? "run " : ""}${failedAttempt(event, workspace)}${event.times ? ` ×${event.times}` : ""}`;
  return { text, refused: event.refused, remedy: remedyForEvent(event, governance) };
}

/** What the agent said of a call, beside what was seen from its intent to its outcome. */
async function compare(
  chain: ChainView,
  call: Call,
  context: RunContext,
): Promise<NonNullable<Detail["call"]>> {
  const find = async (query: Query): Promise<Call | undefined> =>
    decodeAs((await chain.records({ ...query, domain: GATE_DOMAIN }, 1))[0], CALL_KINDS);
  const first = (await find({ id: call.call })) ?? call;
  const verdict = first.kind === "gate/held" ? await find({ parent: first.record.id }) : first;
  const intent = verdict?.kind === "gate/intent" ? verdict : undefined;
  const outcome = intent && (await find({ parent: intent.record.id }));
  const kept = async (of: Call | undefined): Promise<string | undefined> =>
    of?.text ? chain.text(of.text) : undefined;
  const [proposed, result] = [await kept(first), await kept(outcome)];
  const proposal = call.model === undefined && proposed ? parseExact(proposed) : {};
  const events = intent ? await eventsDuring(chain, intent, outcome) : [];
  return {
    tool: callName(first),
    reason: decodeAs(first.record, VERDICTS, proposed)?.freeText?.reason ?? "",
    arguments: cut(call.model === undefined ? asText(proposal.arguments) : (proposed ?? null)),
    effects: asText(proposal.effects),
    result: cut(result ?? null),
    seen: call.confined ? events.slice(0, EVENTS_COMPARED).map((event) => lineOf(event, context)) : null,
    unshown: Math.max(0, events.length - EVENTS_COMPARED),
  };
}

/** Events are sealed in batches, later than they happen, so they are matched by time. */
async function eventsDuring(chain: ChainView, intent: Call, outcome: Call | undefined): Promise<RunEvent[]> {
  const session = intent.run ?? "";
  const openedMs = decode((await chain.records({ id: session }, 1))[0]).timeMs;
  // A record's time is cut to the millisecond.
  const from = intent.timeMs - openedMs - 1;
  const until = (outcome?.timeMs ?? Number.POSITIVE_INFINITY) - openedMs + 1;
  const batches = await chain.records(
    { session, domain: RUN_DOMAIN, type: "agent", afterSequence: intent.record.sequence },
    BATCHES_COMPARED,
  );
  return (await Promise.all(batches.map((batch) => reveal(batch, chain))))
    .flatMap((batch) => (batch.kind === "run/activity" ? batch.events : []))
    .filter(({ at }) => at >= from && at <= until)
    .sort((a, b) => a.at - b.at);
}

function cut(text: string | null): string | null {
  return text && text.length > TEXT_CHARACTERS_MAX
    ? `${text.slice(0, TEXT_CHARACTERS_MAX)}\n… (cut; lorica log --verbose shows all)`
    : text;
}
