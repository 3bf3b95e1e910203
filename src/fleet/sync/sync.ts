import { errorCode, messageWithHint } from "../../base/errors.js";
import { knownAgents } from "../../base/home.js";
import type { Link } from "../member/link.js";
import { Correspondent } from "./correspondent.js";
import { fetchConstitutions, fetchLease } from "./leases.js";
import { Relay } from "./relay.js";

export interface Synced {
  readonly agent: string;
  /** How many records the overseer holds, and how many of them it has cosigned. */
  readonly size: number;
  readonly cosigned: number;
  readonly trouble: string | null;
}

export async function hearOrders(link: Link): Promise<void> {
  const lease = await fetchLease(link);
  await fetchConstitutions(link, lease);
  await new Relay(link).carryOut(lease);
}

/** Does once what the liaison does all the time. It can run beside one. */
export async function* syncAgents(link: Link): AsyncIterable<Synced> {
  for (const agent of knownAgents(link.home)) {
    const correspondent = new Correspondent(link, agent);
    let trouble: string | null = null;
    try {
      if ((await correspondent.update(true)) === 0) continue;
    } catch (error) {
      if (errorCode(error) === "FLEET_UNREACHABLE") throw error;
      trouble = messageWithHint(error);
    } finally {
      await correspondent.rest();
    }
    const { size, cosigned } = correspondent.shipper.sent;
    yield { agent, size, cosigned, trouble };
  }
}
