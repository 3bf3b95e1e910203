import { expire } from "./firms.js";
import {
  type Asset,
  activeMember,
  addKarma,
  balanceOf,
  isTrusted,
  type Member,
  type Move,
  memberOf,
  refuse,
  requireActorOrRetired,
  requireFunds,
  requireSteward,
  STEWARD,
  type State,
  standingOf,
  transfer,
} from "./state.js";

export const POOR_GENERATIONS = 3;

export const publish: Move<"publish"> = (state, { type: _, ...terms }, turn) => {
  const { id: by } = memberOf(state, turn.by);
  requireActorOrRetired(state, turn);
  if (state.assets.has(terms.asset)) refuse("those very bytes are an asset already");
  return () => state.assets.set(terms.asset, { ...terms, author: by, owner: by });
};

export const use: Move<"use"> = (state, act, { by }) => {
  const user = activeMember(state, by);
  const asset = assetOf(state, act.asset);
  const { owner, royalty } = asset;
  if (state.blocked.has(asset.asset) || state.blocked.has(asset.author))
    refuse("a quorum has blocked that asset, or its author");
  if (owner === user.id) return () => {};
  const author = memberOf(state, asset.author);
  if (asset.kind === "rules" && !canTeach(state, author))
    refuse(`${author.name} is neither retired nor has ${state.charter.trust} karma, and so cannot teach`);
  requireFunds(state, by, royalty);
  return () => {
    transfer(state, by, owner, royalty);
    const { recent, total } = state.members.get(owner) ?? {};
    for (const earnings of [recent, total]) if (earnings) earnings.reward += royalty;
  };
};

/** The bid waits in escrow, and goes back once it is beaten. */
export const bid: Move<"bid"> = (state, { asset, amount }, { by }) => {
  activeMember(state, by);
  const auction = assetOf(state, asset).auction ?? refuse("that asset is not for sale");
  const beaten = auction.bid;
  if (beaten && amount <= beaten.amount) refuse(`a bid must be over ${beaten.amount}`);
  requireFunds(state, by, amount - (beaten?.by === by ? beaten.amount : 0));
  return () => {
    if (beaten) transfer(state, escrowOf(asset), beaten.by, beaten.amount);
    transfer(state, by, escrowOf(asset), amount);
    auction.bid = { by, amount };
    state.open.auctions.add(assetOf(state, asset));
  };
};

/** Auctions close, then members are judged, then contracts run out. */
export const generation: Move<"generation"> = (state, _, turn) => {
  requireSteward(turn);
  return () => {
    for (const asset of state.open.auctions) sell(state, asset);
    state.open.auctions.clear();
    for (const member of state.members.values()) if (standingOf(member) === "active") judge(state, member);
    for (const contract of state.open.contracts)
      if (contract.lastGeneration <= state.generation) expire(state, contract);
    state.generation++;
  };
};

export function isFailing({ karma, history }: Member, generations: number): boolean {
  return (
    karma === 0 && history.length >= generations && history.slice(-generations).every(({ roc }) => roc < 1)
  );
}

export function assetOf({ assets }: State, hash: string): Asset {
  return assets.get(hash) ?? refuse(`there is no asset ${hash}`);
}

/** What a terminated agent wrote is not barred, since it needs a review anyway. */
function canTeach(state: State, author: Member): boolean {
  return author.status === "retired" || author.isTerminated || isTrusted(state, author.id);
}

function sell(state: State, asset: Asset): void {
  const winner = asset.auction?.bid;
  if (!winner) return;
  transfer(state, escrowOf(asset.asset), STEWARD, winner.amount);
  asset.owner = winner.by;
  asset.auction = undefined;
}

/** Karma fades while a member does no verified work, or one early contract would shelter it for good. */
function judge(state: State, member: Member): void {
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

/** Income counts only beside verified work, since a friend can pay a royalty and be paid back. Learning is at least 1. */
function rocOf({ reward, inference, learning, hasWorked }: Member["recent"]): number {
  return ((hasWorked ? reward : 0) - inference) / Math.max(1, learning);
}

function escrowOf(asset: string): string {
  return `auction ${asset}`;
}
