import { isFailing, POOR_GENERATIONS } from "./market.js";
import {
  activeMember,
  balanceOf,
  type Move,
  memberOf,
  refuse,
  requireActorOrRetired,
  requireFunds,
  requireSteward,
  STEWARD,
  transfer,
} from "./state.js";

const MEMBERS_MAX = 1000;

export const admit: Move<"admit"> = (state, { name, member: id, key }, turn) => {
  requireSteward(turn);
  const { members, charter } = state;
  if ([...members.values()].some((other) => other.id === id || other.name === name || other.key === key))
    refuse(`${name} is a member already`);
  if (members.size >= MEMBERS_MAX) refuse(`a society has at most ${MEMBERS_MAX} members`);
  requireFunds(state, STEWARD, charter.endowment);
  return () => {
    const nothing = { reward: 0, inference: 0, learning: 0 };
    const standing = {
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
      ...standing,
      recent: { ...nothing, hasWorked: false },
      total: nothing,
      history: [],
    });
    transfer(state, STEWARD, id, charter.endowment);
  };
};

/** A gift, which counts as no reward. */
export const pay: Move<"pay"> = (state, { to, amount }, turn) => {
  requireActorOrRetired(state, turn);
  activeMember(state, to);
  requireFunds(state, turn.by, amount);
  return () => transfer(state, turn.by, to, amount);
};

/** The tokens are gone by now, so their cost counts in full even if it cannot be paid. */
export const spend: Move<"spend"> = (state, { inference, learning }, { by }) => {
  const member = activeMember(state, by);
  return () => {
    for (const earnings of [member.recent, member.total]) {
      earnings.inference += inference;
      earnings.learning += learning;
    }
    transfer(state, by, STEWARD, Math.min(inference + learning, balanceOf(state, by)));
  };
};

export const retire: Move<"retire"> = (state, _, { by }) => {
  const member = activeMember(state, by);
  if (isFailing(member, POOR_GENERATIONS - 1))
    refuse(`${member.name} is one generation from bankruptcy, and cannot retire from that`);
  return () => {
    member.status = "retired";
  };
};

export const condemn: Move<"condemn"> = (state, act, turn) => {
  requireSteward(turn);
  const member = memberOf(state, act.member);
  if (member.isTerminated) refuse(`${member.name} is terminated already`);
  return () => {
    member.isTerminated = true;
    transfer(state, member.id, STEWARD, balanceOf(state, member.id));
  };
};
