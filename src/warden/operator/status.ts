import { readUnsentReason } from "../../policy/orders/fleet-files.js";
import { LEVEL_NAMES } from "../../record/events.js";
import { type DraftStatus, listDrafts } from "../drafts/find.js";
import { type LiveRun, readOverview, readRunCommand } from "../overview.js";
import { type HeldCallDetails, readHeldCallDetails } from "./held-call.js";
import type { OpenAgent } from "./open-agent.js";

/**
 * An agent's containment level, live runs and pending approvals. `lorica status --json` prints these fields.
 */
export interface AgentStatus {
  readonly agent: string;
  readonly level: number;
  /** The name of the level. */
  readonly name: string;
  readonly cause: string | null;
  readonly since: string | null;
  /** When the level will next change by itself, if nothing else happens. */
  readonly until: string | null;
  /** True if the agent was terminated permanently. */
  readonly final: boolean;
  /** If the fleet holds the agent at this level, how to lift that hold. */
  readonly fleet_hold: string | null;
  /** If the overseer is not accepting this agent's records, the reason. */
  readonly fleet_unsent: string | null;
  readonly runs: readonly (Omit<LiveRun, "held" | "opening"> & { readonly command: readonly string[] })[];
  readonly approvals: readonly HeldCallDetails[];
  /** MCP tools that are new or changed, and unavailable until the operator accepts them. */
  readonly held_tools: readonly string[];
  readonly drafts: readonly DraftStatus[];
}

export async function readAgentStatus(agent: OpenAgent): Promise<AgentStatus> {
  const { standing, hold, changesAtMs, runs, changedTools } = await readOverview(
    agent.ledger,
    agent.home,
    agent.name,
  );
  const time = (ms: number | undefined): string | null => (ms ? new Date(ms).toISOString() : null);
  return {
    agent: agent.name,
    level: standing.level,
    name: LEVEL_NAMES[standing.level],
    cause: standing.cause || null,
    since: time(standing.sinceMs),
    until: time(changesAtMs),
    final: standing.final,
    fleet_hold: hold?.remedy ?? null,
    fleet_unsent: readUnsentReason(agent.home, agent.name) ?? null,
    runs: await Promise.all(
      runs.map(async (run) => {
        const { id, confined, budgets, used } = run;
        return { id, command: await readRunCommand(run, agent.texts), confined, budgets, used };
      }),
    ),
    approvals: await Promise.all(
      runs.flatMap(({ held }) => held.map((call) => readHeldCallDetails(agent, call))),
    ),
    held_tools: changedTools.map(({ offered }) => offered.tool),
    drafts: listDrafts(agent),
  };
}
