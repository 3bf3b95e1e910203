import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { GATE_DOMAIN } from "../gate/index.js";
import { shellWord } from "../shell.js";
import { ending, type Governance, governanceOf, ownOf } from "../story/index.js";
import { RUN_DOMAIN, TASK_DOMAIN, taskEntryOf } from "../warden/index.js";
import type { ChainView } from "./desk.js";
import type { History, RunSummary } from "./model.js";

const RUNS_SHOWN = 30;
const TASK_RECORDS_SHOWN = 200;
const REFUSALS_READ = 200;
/** A sweep, or the outcome of a last call, can follow the record that is looked for. */
const LAST_RECORDS = 8;

export async function historyOf(chain: ChainView): Promise<History> {
  const runs: History["runs"][number][] = [];
  for (const opening of await chain.records(
    { domain: RUN_DOMAIN, type: "workflow", newestFirst: true },
    RUNS_SHOWN,
  )) {
    const summary = await summaryOf(chain, opening);
    if (summary) runs.push({ ...summary, refusals: await refusalsIn(chain, opening.id) });
  }
  const tasks = (await chain.records({ domain: TASK_DOMAIN, newestFirst: true }, TASK_RECORDS_SHOWN))
    .reverse()
    .flatMap((record) => {
      const task = taskEntryOf(record);
      return task?.kind === "end"
        ? { time: record.trigger.timestamp, status: task.status, credits: task.credits, tau: task.tau }
        : [];
    });
  return { runs, tasks };
}

export async function findRun(chain: ChainView, id: string): Promise<RunSummary> {
  const [opening] = await chain.records({ id }, 1);
  const summary = opening && (await summaryOf(chain, opening));
  if (summary) return summary;
  throw new LoricaError("RUN_UNKNOWN", "this agent has no such run");
}

/** What is needed from a run's opening record to describe its other records. */
export interface RunContext {
  readonly workspace: string;
  readonly governance: Governance;
}

export async function contextOf(chain: ChainView, session: string | null | undefined): Promise<RunContext> {
  const [opening] = session ? await chain.records({ id: session }, 1) : [];
  const entry = opening && ownOf(opening).run;
  return {
    workspace: entry?.kind === "open" ? String(entry.workspace) : "",
    governance: governanceOf(entry),
  };
}

async function summaryOf(chain: ChainView, opening: SealedCapsule): Promise<RunSummary | undefined> {
  const { run, policy = "" } = ownOf(opening);
  if (run?.kind !== "open" || !Array.isArray(run.command)) return undefined;
  const last = (domain: string): Promise<SealedCapsule[]> =>
    chain.records({ session: opening.id, domain, newestFirst: true }, LAST_RECORDS);
  const closing = (await last(RUN_DOMAIN)).find((record) => ownOf(record).run?.kind === "close");
  const closed = closing && ownOf(closing).run;
  const end = closed?.kind === "close" ? closed : undefined;
  const outcome = end
    ? undefined
    : (await last(GATE_DOMAIN)).map((record) => ownOf(record).call).find((call) => call?.kind === "outcome");
  return {
    id: opening.id,
    command: `${run.server ? `server ${run.server.name}: ` : ""}${run.command.map((word) => shellWord(String(word))).join(" ")}`,
    began: String(opening.trigger?.timestamp),
    workspace: String(run.workspace),
    policy,
    confined: run.sandbox !== undefined,
    isReportOnly: run.mode === "report",
    serves: run.server ? String(run.server.of) : null,
    ending: end
      ? { words: ending(end, Number(closing?.execution?.duration_ms)), isGood: end.code === 0 }
      : null,
    tokens: Number((end ?? outcome)?.used?.tokens) || 0,
  };
}

/** Past the first records, each counts as one refusal, though it may hold more. */
async function refusalsIn(chain: ChainView, session: string): Promise<number> {
  const blocked = { session, status: "blocked" };
  const first = await chain.records(blocked, REFUSALS_READ);
  const rest = first.length < REFUSALS_READ ? 0 : (await chain.sequences(blocked)).length - first.length;
  return first.map(ownOf).reduce((sum, { run, call }) => {
    if (run?.kind !== "activity" || !Array.isArray(run.events))
      return sum + (call?.kind === "refusal" ? 1 : 0);
    return run.events.reduce((more, event) => more + (Number(event?.times) || 1), sum);
  }, rest);
}
