// Reads summaries of an agent's runs and tasks from its chain.

import { LoricaError } from "../../base/errors.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, decode, decodeAs, decodeWithText } from "../../record/decode.js";
import { describeCost } from "../../record/describe/cost.js";
import type { RunDraft } from "../../record/describe/drafts.js";
import { type PolicyAuthority, policyAuthorityOf } from "../../record/describe/grants.js";
import { commandLine, describeRunEnd } from "../../record/describe/phrases.js";
import { GATE_DOMAIN, RUN_DOMAIN, TASK_DOMAIN } from "../../record/envelope.js";
import type { EventKind } from "../../record/events.js";
import type { RunHistory, RunView } from "./api-types.js";
import type { ChainView } from "./backend.js";

const RUNS_SHOWN = 30;
const TASK_RECORDS_SHOWN = 200;
const REFUSALS_READ = 200;
/**
 * How many records to search from a run's end. A quarantine or a late call outcome can follow the one we
 * want.
 */
const LAST_RECORDS = 8;

/** Reads the latest runs, newest first, and the latest finished tasks, oldest first. */
export async function readRunHistory(chain: ChainView): Promise<RunHistory> {
  const runs: RunHistory["runs"][number][] = [];
  for (const opening of await chain.records(
    { domain: RUN_DOMAIN, type: "workflow", newestFirst: true },
    RUNS_SHOWN,
  )) {
    const summary = await summarizeRun(chain, opening);
    if (summary) runs.push({ ...summary, refusals: await countRefusals(chain, opening.id) });
  }
  const tasks = (await chain.records({ domain: TASK_DOMAIN, newestFirst: true }, TASK_RECORDS_SHOWN))
    .reverse()
    .flatMap((record) => {
      const task = decodeAs(record, "task/end");
      return task
        ? { time: task.record.trigger.timestamp, status: task.status, credits: task.credits, tau: task.tau }
        : [];
    });
  return { runs, tasks };
}

export async function readRunSummary(chain: ChainView, id: string): Promise<RunView> {
  const [opening] = await chain.records({ id }, 1);
  const summary = opening && (await summarizeRun(chain, opening));
  if (summary) return summary;
  throw new LoricaError("RUN_UNKNOWN", "this agent has no such run");
}

/** The fields of a run's opening record that are needed to describe its other records. */
export interface RunContext {
  readonly workspace: string;
  readonly governance: PolicyAuthority;
  readonly draft: RunDraft;
}

/** Returns empty defaults for a record that belongs to no run. */
export async function readRunContext(
  chain: ChainView,
  session: string | null | undefined,
): Promise<RunContext> {
  const [record] = session ? await chain.records({ id: session }, 1) : [];
  const opening = decodeAs(record, "run/open");
  return {
    workspace: opening?.workspace ?? "",
    governance: policyAuthorityOf(opening),
    draft: opening?.draft,
  };
}

/** Returns undefined unless `record` opens a run. */
async function summarizeRun(chain: ChainView, record: SealedCapsule): Promise<RunView | undefined> {
  const opening = await decodeWithText(record, chain);
  if (opening.kind !== "run/open") return undefined;
  const { server, workspace, policy = "" } = opening;
  async function last<Kind extends EventKind>(
    domain: string,
    kind: Kind,
  ): Promise<DecodedAs<Kind> | undefined> {
    const records = await chain.records({ session: record.id, domain, newestFirst: true }, LAST_RECORDS);
    return records.map((each) => decodeAs(each, kind)).find(Boolean);
  }
  const closing = await last(RUN_DOMAIN, "run/close");
  const used = closing?.used ?? (await last(GATE_DOMAIN, "gate/outcome"))?.used;
  return {
    id: opening.record.id,
    command: `${server ? `server ${server.name}: ` : ""}${commandLine(opening)}`,
    began: opening.record.trigger.timestamp,
    workspace,
    policy,
    confined: opening.sandbox !== undefined,
    isReportOnly: opening.mode === "report",
    draft: opening.draft?.id ?? null,
    serves: server?.of ?? null,
    ending: closing
      ? { words: describeRunEnd(closing, closing.record.execution.duration_ms), isGood: closing.code === 0 }
      : null,
    tokens: used?.tokens ?? 0,
    cost: (used && describeCost(used)) ?? null,
  };
}

/**
 * Counts a run's refusals. Only the first `REFUSALS_READ` records are decoded. Each later one counts as a
 * single refusal although it may hold several, so a large count is a lower bound.
 */
async function countRefusals(chain: ChainView, session: string): Promise<number> {
  const blocked = { session, status: "blocked" };
  const first = await chain.records(blocked, REFUSALS_READ);
  const rest = first.length < REFUSALS_READ ? 0 : (await chain.sequences(blocked)).length - first.length;
  return first.reduce((sum, record) => {
    const event = decode(record);
    if (event.kind !== "run/activity") return sum + (event.kind === "gate/refusal" ? 1 : 0);
    return event.events.reduce((more, { times = 1 }) => more + times, sum);
  }, rest);
}
