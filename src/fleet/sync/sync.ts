// One-shot syncing for CLI commands. It is safe to use while the background sync process is running.
import { errorCode, messageWithHint } from "../../base/errors.js";
import { knownAgents } from "../../base/home.js";
import type { Link } from "../member/link.js";
import { Correspondent } from "./correspondent.js";
import { fetchConstitutions, fetchLease } from "./leases.js";
import { Relay } from "./relay.js";

export interface Synced {
  readonly agent: string;
  /** How many records the overseer has, and how many of them it has cosigned. */
  readonly size: number;
  readonly cosigned: number;
  readonly trouble: string | null;
}

/** Fetches one lease with its constitutions, and applies its orders. */
export async function hearOrders(link: Link): Promise<void> {
  const lease = await fetchLease(link);
  await fetchConstitutions(link, lease);
  await new Relay(link).apply(lease);
}

/**
 * Uploads each agent's records, has them cosigned, and yields the result. Agents with no records are skipped.
 */
export async function* syncAgents(link: Link): AsyncIterable<Synced> {
  for (const agent of knownAgents(link.home)) {
    const agentSync = new Correspondent(link, agent);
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
