// Assets, royalties and auctions, and the end of a generation.
import { expire } from "./firms.js";
import {
  type ActHandler,
  type Asset,
  activeMember,
  addKarma,
  balanceOf,
  isTrusted,
  memberOf,
  memberStatus,
  refuseAct,
  requireActorOrRetired,
  requireFunds,
  requireSteward,
  type SocietyMember,
  type SocietyState,
  STEWARD,
  transfer,
} from "./state.js";

/** A member with no karma goes bankrupt after this many generations in a row with an ROC below 1. */
export const POOR_GENERATIONS = 3;

export const publish: ActHandler<"publish"> = (state, { type: _, ...terms }, origin) => {
  const { id: by } = memberOf(state, origin.by);
  requireActorOrRetired(state, origin);
  if (state.assets.has(terms.asset)) refuseAct("an asset with the same content exists already");
  return () => state.assets.set(terms.asset, { ...terms, author: by, owner: by });
};

export const use: ActHandler<"use"> = (state, act, { by }) => {
  const user = activeMember(state, by);
  const asset = assetOf(state, act.asset);
  const { owner, royalty } = asset;
  if (state.blocked.has(asset.asset) || state.blocked.has(asset.author))
    refuseAct("a quorum has blocked that asset, or its author");
  if (owner === user.id) return () => {};
  const author = memberOf(state, asset.author);
  if (asset.kind === "rules" && !canTeach(state, author))
    refuseAct(`${author.name} cannot teach without retiring or having ${state.charter.trust} karma`);
  requireFunds(state, by, royalty);
  return () => {
    transfer(state, by, owner, royalty);
    const { recent, total } = state.members.get(owner) ?? {};
    for (const earnings of [recent, total]) if (earnings) earnings.reward += royalty;
  };
};

/** A bid is held in escrow, and is refunded when a higher one arrives. */
export const bid: ActHandler<"bid"> = (state, { asset, amount }, { by }) => {
  activeMember(state, by);
  const auction = assetOf(state, asset).auction ?? refuseAct("that asset is not for sale");
  const beaten = auction.bid;
  if (beaten && amount <= beaten.amount) refuseAct(`a bid must be over ${beaten.amount}`);
  requireFunds(state, by, amount - (beaten?.by === by ? beaten.amount : 0));
  return () => {
    if (beaten) transfer(state, escrowOf(asset), beaten.by, beaten.amount);
    transfer(state, by, escrowOf(asset), amount);
    auction.bid = { by, amount };
    state.open.auctions.add(assetOf(state, asset));
  };
};

/** Ends a generation: closes the auctions, then assesses the members, then expires contracts. */
export const generation: ActHandler<"generation"> = (state, _, origin) => {
  requireSteward(origin);
  return () => {
    for (const asset of state.open.auctions) closeAuction(state, asset);
    state.open.auctions.clear();
    for (const member of state.members.values())
      if (memberStatus(member) === "active") assessMember(state, member);
    for (const contract of state.open.contracts)
      if (contract.lastGeneration <= state.generation) expire(state, contract);
    state.generation++;
  };
};

/** True if the member has no karma, and its ROC was below 1 in each of its last `generations`. */
export function isFailing({ karma, history }: SocietyMember, generations: number): boolean {
  return (
    karma === 0 && history.length >= generations && history.slice(-generations).every(({ roc }) => roc < 1)
  );
}

export function assetOf({ assets }: SocietyState, hash: string): Asset {
  return assets.get(hash) ?? refuseAct(`there is no asset ${hash}`);
}

/** A terminated author's rules may be bought, because the student's owner must review them anyway. */
function canTeach(state: SocietyState, author: SocietyMember): boolean {
  return author.status === "retired" || author.isTerminated || isTrusted(state, author.id);
}

function closeAuction(state: SocietyState, asset: Asset): void {
  const winner = asset.auction?.bid;
  if (!winner) return;
  transfer(state, escrowOf(asset.asset), STEWARD, winner.amount);
  asset.owner = winner.by;
  asset.auction = undefined;
}

/**
 * Records a member's generation, and declares it bankrupt if it keeps failing. Karma falls in each generation
 * without verified work; otherwise one early contract would protect a member permanently.
 */
function assessMember(state: SocietyState, member: SocietyMember): void {
  if (!member.recent.hasWorked) addKarma(member, -1);
  member.history.push({ generation: state.generation, karma: member.karma, roc: rocOf(member.recent) });
  member.recent = { reward: 0, inference: 0, learning: 0, hasWorked: false };
  if (!isFailing(member, POOR_GENERATIONS)) return;

  member.status = "bankrupt";
  member.leftWork = [...state.open.contracts].some(
    ({ isVouched, roles }) => isVouched && roles.some((role) => role.member === member.id),
  );
  transfer(state, member.id, STEWARD, balanceOf(state, member.id));
  for (const asset of state.assets.values())
    if (asset.owner === member.id) Object.assign(asset, { owner: STEWARD, auction: {} });
}

/**
 * The return on learning: (reward − inference) / learning, with learning at least 1. Rewards count only in a
 * generation with verified work, since a friend could pay a royalty and be paid back.
 */
function rocOf({ reward, inference, learning, hasWorked }: SocietyMember["recent"]): number {
  return ((hasWorked ? reward : 0) - inference) / Math.max(1, learning);
}

function escrowOf(asset: string): string {
  return `auction ${asset}`;
}
