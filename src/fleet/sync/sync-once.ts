// One-shot syncing for CLI commands. It is safe to use while the background sync process is running.
import { errorCode, messageWithHint } from "../../base/errors.js";
import { knownAgents } from "../../base/home.js";
import type { FleetLink } from "../member/link.js";
import { AgentSync } from "./agent-sync.js";
import { fetchConstitutions, fetchLease } from "./fetch-lease.js";
import { OrderRelay } from "./relay.js";

export interface AgentSyncResult {
  readonly agent: string;
  /** How many records the overseer has, and how many of them it has cosigned. */
  readonly size: number;
  readonly cosigned: number;
  readonly trouble: string | null;
}

/** Fetches one lease with its constitutions, and applies its orders. */
export async function syncOrders(link: FleetLink): Promise<void> {
  const lease = await fetchLease(link);
  await fetchConstitutions(link, lease);
  await new OrderRelay(link).apply(lease);
}

/**
 * Uploads each agent's records, has them cosigned, and yields the result. Agents with no records are skipped.
 */
export async function* syncAgents(link: FleetLink): AsyncIterable<AgentSyncResult> {
  for (const agent of knownAgents(link.home)) {
    const agentSync = new AgentSync(link, agent);
    let trouble: string | null = null;
    try {
      if ((await agentSync.update(true)) === 0) continue;
    } catch (error) {
      if (errorCode(error) === "FLEET_UNREACHABLE") throw error;
      trouble = messageWithHint(error);
    } finally {
      await agentSync.close();
    }
    const { size, cosigned } = agentSync.uploader.sent;
    yield { agent, size, cosigned, trouble };
  }
}
