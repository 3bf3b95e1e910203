import { LoricaError } from "../../base/errors.js";
import type { Account } from "../../record/events.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import { balanceOf, memberStatus } from "../society/machine/state.js";
import { findMember, memberNamed, readSocietyMembership, reportCosts } from "../society/membership.js";
import { Society } from "../society/society.js";
import { syncMember } from "../society/sync.js";

/** Where an agent's credits are held: in its own account, or in its society once it has joined one. */
export interface CreditBalance {
  /** False if a society holds the credits. */
  readonly isOwn: boolean;
  /** Resolves to the current balance. A member first reports any new spending to its society. */
  balance(account: Account): Promise<number>;
}

/** Opens the society that the agent is a member of, if any. The caller must close it. */
export async function openAgentSociety(home: string, agent: string): Promise<Society | undefined> {
  const membership = readSocietyMembership(home, agent);
  const society = membership && (await Society.open(home, membership.society));
  if (society && findMember(society.state, agent)) return society;
  society?.close();
  return undefined;
}

/**
 * For a member, first applies the society's latest decisions to its vault, and throws if it is no longer
 * active.
 */
export async function openCreditBalance(
  services: AgentServices,
  society: Society | undefined,
): Promise<CreditBalance> {
  if (!society) return { isOwn: true, balance: async ({ credits }) => credits };
  const { agent } = services.spec;
  await society.refresh();
  const member = memberNamed(society.state, agent);
  if (memberStatus(member) !== "active")
    throw new LoricaError(
      "AGENT_STOPPED",
      `this agent is ${memberStatus(member)} in the society ${society.name}`,
      "choose another agent with --agent",
    );
  const { ask } = await services.memory();
  await syncMember(society, agent, {
    addPair: (pair) => ask("addPair", pair),
    teach: (lessons) => ask("teach", lessons),
    onNote: services.note,
  });
  return {
    isOwn: false,
    async balance({ spent }) {
      await reportCosts(society, agent, spent);
      return balanceOf(society.state, member.id);
    },
  };
}
