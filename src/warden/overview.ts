// Reads an agent's current state from its ledger, for `lorica status`, the console and the fleet.
import type { AgentLedger } from "../ledger/agent-ledger.js";
import type { Budgets } from "../policy/constitution/model.js";
import { readStoredPolicy } from "../policy/constitution/store.js";
import { afterTime, type ContainmentState, nextChangeMs } from "../policy/containment/levels.js";
import { type Hold, readFleetHold } from "../policy/orders/holds.js";
import { type DecodedAs, decodeAs, decodeWithText, type TextLookup } from "../record/decode.js";
import { CONTAINMENT_DOMAIN, GATE_DOMAIN } from "../record/envelope.js";
import type { UsageTotals } from "../record/events.js";
import { liveRuns } from "../sandbox/workspace/run-markers.js";
import { type HeldCall, listHeldCalls } from "./gate/approvals.js";
import { type PinChange, Pins } from "./gate/mcp/pins.js";
import { applyHold, readContainmentState, readLastContainmentPolicy } from "./level/state.js";

export interface LiveRun {
  readonly id: string;
  readonly opening: DecodedAs<"run/open">;
  readonly confined: boolean;
  readonly used: UsageTotals;
  readonly budgets: Budgets;
  readonly held: readonly HeldCall[];
}

export interface AgentOverview {
  readonly standing: ContainmentState;
  /** Set if it is a fleet's hold that keeps the agent at this level. */
  readonly hold: Hold | undefined;
  /** The time at which the level will next change by itself. */
  readonly changesAtMs: number | undefined;
  readonly runs: readonly LiveRun[];
  readonly changedTools: readonly PinChange[];
}

/** Reads the agent's level, its live runs and whatever is waiting for an operator. Writes nothing. */
export async function readOverview(ledger: AgentLedger, home: string, agent: string): Promise<AgentOverview> {
  const policy = await readLastContainmentPolicy(ledger, home);
  const localState = afterTime(
    readContainmentState(await ledger.newest({ domain: CONTAINMENT_DOMAIN })),
    Date.now(),
    policy,
  );
  const pins = new Pins(ledger);
  await pins.catchUp();
  const runs = await describeLiveRuns(ledger, home, agent);
  const hold = readFleetHold(home, agent, policy.lease && runs.length > 0);
  const isHeld = hold.level > 0 && hold.level >= localState.level;
  return {
    standing: applyHold(localState, hold),
    hold: isHeld ? hold : undefined,
    changesAtMs: hold.level > localState.level ? undefined : nextChangeMs(localState, policy),
    runs,
    changedTools: pins.changes,
  };
}

/** Reads the run's command line, or only its program if the rest has been erased. */
export async function readRunCommand({ opening }: LiveRun, texts: TextLookup): Promise<readonly string[]> {
  const revealed = await decodeWithText(opening.record, texts);
  return (revealed.kind === "run/open" && revealed.freeText?.command) || [opening.program];
}

export async function describeLiveRuns(ledger: AgentLedger, home: string, agent: string): Promise<LiveRun[]> {
  const runs: LiveRun[] = [];
  for (const { id, policy, confined } of liveRuns(home, agent)) {
    const opening = decodeAs(await ledger.newest({ id }), "run/open");
    if (!opening) continue;
    const { budgets } = readStoredPolicy(home, policy).policy;
    runs.push({
      id,
      opening,
      confined,
      budgets,
      used: await readUsage(ledger, id),
      held: await listHeldCalls(ledger, id),
    });
  }
  return runs;
}

/**
 * Returns the largest fraction of a budget that any of these runs has used, or undefined if none has a
 * budget.
 */
export function largestBudgetShare(runs: readonly LiveRun[]): number | undefined {
  const shares = runs.flatMap(({ used, budgets }) =>
    (["calls", "tokens", "cost"] as const).flatMap((kind) =>
      budgets[kind] === undefined ? [] : used[kind] < budgets[kind] ? used[kind] / budgets[kind] : 1,
    ),
  );
  return shares.length > 0 ? Math.max(...shares) : undefined;
}

/** Reads what a run had used when its latest call ended. */
async function readUsage(ledger: AgentLedger, session: string): Promise<UsageTotals> {
  for await (const { record } of ledger.read({ session, domain: GATE_DOMAIN, newestFirst: true })) {
    const outcome = decodeAs(record, "gate/outcome");
    if (outcome) return outcome.used;
  }
  return { calls: 0, tokens: 0, cost: 0 };
}
