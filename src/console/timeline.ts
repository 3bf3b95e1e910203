import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { parseExact } from "../exact-json.js";
import { GATE_DOMAIN, type GateEntry } from "../gate/index.js";
import {
  failedAttempt,
  ownOf,
  remedyForCall,
  remedyForEvent,
  shortPath,
  tellRecord,
} from "../story/index.js";
import { RUN_DOMAIN, type RunEvent } from "../warden/index.js";
import { asText, type ChainView, type Query, TEXT_CHARACTERS_MAX } from "./desk.js";
import type { Detail, Line, Row } from "./model.js";
import { contextOf, type RunContext } from "./runs.js";

const ROWS_PER_PAGE = 100;
const BATCHES_COMPARED = 20;
const EVENTS_COMPARED = 200;

export const FILTERS = {
  all: {},
  calls: { domain: GATE_DOMAIN },
  refusals: { status: "blocked" },
} as const satisfies Record<string, Query>;

export function rowOf(record: SealedCapsule, workspace = ""): Row {
  return {
    sequence: record.sequence,
    time: String(record.trigger?.timestamp),
    ...tellRecord(record, workspace),
  };
}

export async function rowsFrom(chain: ChainView, query: Query, from: number): Promise<Row[]> {
  const { workspace } = await contextOf(chain, query.session);
  return (await chain.records({ ...query, afterSequence: from - 1 }, ROWS_PER_PAGE)).map((record) =>
    rowOf(record, workspace),
  );
}

export async function detailOf(chain: ChainView, sequence: number): Promise<Detail> {
  const [record] = await chain.records({ afterSequence: sequence - 1 }, 1);
  if (record?.sequence !== sequence) throw new LoricaError("RECORD_UNKNOWN", "there is no such record");
  const bare = { record, row: rowOf(record), remedy: undefined, lines: [] };
  if (bare.row.verb === "odd") return bare;
  const { run, call } = ownOf(record);
  const context = await contextOf(chain, record.context?.session_id);
  const { workspace } = context;
  const changes =
    run?.kind === "changes"
      ? run.changes.map(({ how, path }) => ({ text: `${how} ${shortPath(path, workspace)}` }))
      : [];
  return {
    record,
    row: rowOf(record, workspace),
    remedy: remedyForCall(record),
    lines: run?.kind === "activity" ? run.events.map((event) => lineOf(event, context)) : changes,
    ...(call && { call: await compare(chain, record, call, context) }),
  };
}

function lineOf(event: RunEvent, { workspace, governance }: RunContext): Line {
  const text = `${event.op === "exec" ? "run " : ""}${failedAttempt(event, workspace)}${event.times ? ` ×${event.times}` : ""}`;
  return { text, refused: event.refused, remedy: remedyForEvent(event, governance) };
}

/** What the agent said of a call, beside what was seen from its intent to its outcome. */
async function compare(
  chain: ChainView,
  record: SealedCapsule,
  call: GateEntry,
  context: RunContext,
): Promise<NonNullable<Detail["call"]>> {
  const childOf = async ({ id }: SealedCapsule): Promise<SealedCapsule | undefined> =>
    (await chain.records({ parent: id, domain: GATE_DOMAIN }, 1))[0];
  const [first = record] = await chain.records({ id: call.call }, 1);
  const verdict = ownOf(first).call?.kind === "held" ? await childOf(first) : first;
  const intent = verdict && ownOf(verdict).call?.kind === "intent" ? verdict : undefined;
  const outcome = intent && (await childOf(intent));
  const kept = async (of: SealedCapsule | undefined): Promise<string | undefined> => {
    const hash = of && ownOf(of).call?.text;
    return hash ? chain.text(hash) : undefined;
  };
  const [proposed, result] = [await kept(first), await kept(outcome)];
  const proposal = call.model === undefined && proposed ? parseExact(proposed) : {};
  const events = intent ? await eventsDuring(chain, intent, outcome) : [];
  return {
    tool: first.trigger.request,
    reason: first.reasoning.reasoning,
    arguments: cut(call.model === undefined ? asText(proposal.arguments) : (proposed ?? null)),
    effects: asText(proposal.effects),
    result: cut(result ?? null),
    seen: ownOf(record).confined
      ? events.slice(0, EVENTS_COMPARED).map((event) => lineOf(event, context))
      : null,
    unshown: Math.max(0, events.length - EVENTS_COMPARED),
  };
}

/** Events are sealed in batches, later than they happen, so they are matched by time. */
async function eventsDuring(
  chain: ChainView,
  intent: SealedCapsule,
  outcome: SealedCapsule | undefined,
): Promise<RunEvent[]> {
  const session = intent.context.session_id ?? "";
  const [opening] = await chain.records({ id: session }, 1);
  const sinceOpening = (record: SealedCapsule | undefined): number =>
    record
      ? Date.parse(record.trigger.timestamp) - Date.parse(opening?.trigger.timestamp ?? "")
      : Number.POSITIVE_INFINITY;
  const [from, until] = [sinceOpening(intent) - 1, sinceOpening(outcome) + 1]; // A record's time is cut to the millisecond.
  const batches = await chain.records(
    { session, domain: RUN_DOMAIN, type: "agent", afterSequence: intent.sequence },
    BATCHES_COMPARED,
  );
  return batches
    .map((batch) => ownOf(batch).run)
    .flatMap((entry) => (entry?.kind === "activity" ? entry.events : []))
    .filter(({ at }) => at >= from && at <= until)
    .sort((a, b) => a.at - b.at);
}

function cut(text: string | null): string | null {
  return text && text.length > TEXT_CHARACTERS_MAX
    ? `${text.slice(0, TEXT_CHARACTERS_MAX)}\n… (cut; lorica log --verbose shows all)`
    : text;
}
