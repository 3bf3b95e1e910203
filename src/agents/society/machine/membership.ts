// Joining and leaving a society, and moving credits.
import { isFailing, POOR_GENERATIONS } from "./market.js";
import {
  type ActHandler,
  activeMember,
  balanceOf,
  memberOf,
  refuseAct,
  requireActorOrRetired,
  requireFunds,
  requireSteward,
  STEWARD,
  transfer,
} from "./state.js";

const MEMBERS_MAX = 1000;

export const admit: ActHandler<"admit"> = (state, { name, member: id, key }, origin) => {
  requireSteward(origin);
  const { members, charter } = state;
  if ([...members.values()].some((other) => other.id === id || other.name === name || other.key === key))
    refuseAct(`${name} is a member already`);
  if (members.size >= MEMBERS_MAX) refuseAct(`a society has at most ${MEMBERS_MAX} members`);
  requireFunds(state, STEWARD, charter.endowment);
  return () => {
    const nothing = { reward: 0, inference: 0, learning: 0 };
    const initialState = {
      status: "active",
      isTerminated: false,
      leftWork: false,
      karma: 0,
      openProposals: 0,
    } as const;
    members.set(id, {
      id,
      name,
      key,
      ...initialState,
      recent: { ...nothing, hasWorked: false },
      total: nothing,
      history: [],
    });
    transfer(state, STEWARD, id, charter.endowment);
  };
};

/** Transfers credits as a gift. It does not count as the receiver's reward. */
export const pay: ActHandler<"pay"> = (state, { to, amount }, origin) => {
  requireActorOrRetired(state, origin);
  activeMember(state, to);
  requireFunds(state, origin.by, amount);
  return () => transfer(state, origin.by, to, amount);
};

/**
 * Records the cost of tokens that were already used. It counts in full even if the member cannot pay all of
 * it.
 */
export const spend: ActHandler<"spend"> = (state, { inference, learning }, { by }) => {
  const member = activeMember(state, by);
  return () => {
    for (const earnings of [member.recent, member.total]) {
      earnings.inference += inference;
      earnings.learning += learning;
    }
    transfer(state, by, STEWARD, Math.min(inference + learning, balanceOf(state, by)));
  };
};

export const retire: ActHandler<"retire"> = (state, _, { by }) => {
  const member = activeMember(state, by);
  if (isFailing(member, POOR_GENERATIONS - 1))
    refuseAct(`${member.name} is one generation from bankruptcy, and cannot retire to avoid it`);
  return () => {
    member.status = "retired";
  };
};

/** Marks a member that its warden terminated, and moves its credits to the treasury. */
export const condemn: ActHandler<"condemn"> = (state, act, origin) => {
  requireSteward(origin);
  const member = memberOf(state, act.member);
  if (member.isTerminated) refuseAct(`${member.name} is terminated already`);
  return () => {
    member.isTerminated = true;
    transfer(state, member.id, STEWARD, balanceOf(state, member.id));
  };
};
