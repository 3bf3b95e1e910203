import { LoricaError } from "../../base/errors.js";
import type { Account } from "../../record/events.js";
import type { Oversight } from "../../warden/oversight.js";
import { balanceOf, standingOf } from "../society/machine/state.js";
import { findMember, memberNamed, postCosts, readMembership } from "../society/membership.js";
import { hearNews } from "../society/news.js";
import { Society } from "../society/society.js";

/** An agent lives on its own credits until it joins a society, and from then on on those that it has there. */
export interface Purse {
  readonly isOwn: boolean;
  /** Settles what the account has spent. */
  balance(account: Account): Promise<number>;
}

/** Undefined unless the agent is a member of one. */
export async function societyOf(home: string, agent: string): Promise<Society | undefined> {
  const membership = readMembership(home, agent);
  const society = membership && (await Society.open(home, membership.society));
  if (society && findMember(society.state, agent)) return society;
  society?.close();
  return undefined;
}

/** Throws if the society has stopped the agent. */
export async function openPurse(oversight: Oversight, society: Society | undefined): Promise<Purse> {
  if (!society) return { isOwn: true, balance: async ({ credits }) => credits };
  const { agent } = oversight.setting;
  await society.refresh();
  const member = memberNamed(society.state, agent);
  if (standingOf(member) !== "active")
    throw new LoricaError(
      "AGENT_STOPPED",
      `this agent is ${standingOf(member)} in the society ${society.name}`,
      "--agent names another",
    );
  const { ask } = await oversight.memory();
  await hearNews(society, agent, {
    addPair: (pair) => ask("addPair", pair),
    teach: (lessons) => ask("teach", lessons),
    onNote: oversight.note,
  });
  return {
    isOwn: false,
    async balance({ spent }) {
      await postCosts(society, agent, spent);
      return balanceOf(society.state, member.id);
    },
  };
}
