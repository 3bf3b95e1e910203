// The state of a society, and the checks that the handlers of its acts share.
import { LoricaError } from "../../../base/errors.js";
import type { Act, ActOf, NamedFile } from "./acts.js";

/**
 * The id of the operator who founded the society. The steward holds the treasury, admits members, and reports
 * the results of checks.
 */
export const STEWARD = "steward";

export interface Earnings {
  reward: number;
  inference: number;
  learning: number;
}

export interface SocietyMember {
  readonly id: string;
  readonly name: string;
  readonly key: string;
  status: "active" | "retired" | "bankrupt";
  /** True once its warden has terminated it (level L5). This is permanent. */
  isTerminated: boolean;
  /** True if it went bankrupt while it had a role in an open contract that the steward had vouched for. */
  leftWork: boolean;
  karma: number;
  openProposals: number;
  /** Its earnings in this generation. `total` covers all generations. */
  recent: Earnings & { hasWorked: boolean };
  readonly total: Earnings;
  readonly history: { readonly generation: number; readonly karma: number; readonly roc: number }[];
}

export interface FirmRule {
  readonly text: string;
  readonly author: string;
  /** The contract from which the firm learned it. */
  readonly contract: number;
  helped: number;
  harmed: number;
}

export interface Firm {
  readonly name: string;
  readonly members: readonly string[];
  rules: FirmRule[];
}

export interface ContractCommit {
  readonly sequence: number;
  readonly files: readonly NamedFile[];
  readonly lessons: readonly string[];
}

export interface Contract extends Omit<ActOf<"contract">, "type" | "generations"> {
  readonly id: number;
  readonly client: string;
  readonly lastGeneration: number;
  status: "open" | "paid" | "expired";
  /** Each member's latest commit. */
  readonly commits: Map<string, ContractCommit>;
  /** One key for each set of files that has been checked. */
  readonly judged: Set<string>;
  /**
   * True if the steward vouches that this is real work. Otherwise it only moves credits, and earns no karma
   * or reward.
   */
  isVouched: boolean;
  /** The feedback given so far, each as the giver's id, a space, and the subject's id. */
  readonly feedback: Set<string>;
}

export interface Asset extends Omit<ActOf<"publish">, "type"> {
  readonly author: string;
  owner: string;
  /** Set while it is for sale. */
  auction?: { bid?: { readonly by: string; readonly amount: number } } | undefined;
}

export interface SocietyProposal extends Omit<ActOf<"propose">, "type"> {
  readonly id: number;
  readonly by: string;
  readonly backers: Set<string>;
  isAdopted: boolean;
}

export interface SocietyState {
  /** The settings with which the society was founded. */
  readonly charter: Omit<ActOf<"found">, "type">;
  generation: number;
  /** Balances by account. Every credit is in a member's account, the steward's, or an escrow. */
  readonly accounts: Map<string, number>;
  readonly members: Map<string, SocietyMember>;
  readonly firms: Map<string, Firm>;
  readonly contracts: Map<number, Contract>;
  readonly assets: Map<string, Asset>;
  /** The contracts and auctions that the end of a generation must process. */
  readonly open: { readonly contracts: Set<Contract>; readonly auctions: Set<Asset> };
  readonly proposals: Map<number, SocietyProposal>;
  /** The members and assets on an adopted block list. */
  readonly blocked: Set<string>;
}

/** The signer of an act, and the sequence number of its record. */
export interface ActOrigin {
  readonly by: string;
  readonly sequence: number;
}

/** Checks an act without changing anything. It either throws, or returns a function that applies the act. */
export type ActHandler<Type extends Act["type"]> = (
  state: SocietyState,
  act: ActOf<Type>,
  origin: ActOrigin,
) => () => void;

export function refuseAct(reason: string, hint?: string): never {
  throw new LoricaError("SOCIETY_REFUSED", reason, hint);
}

export function balanceOf({ accounts }: SocietyState, account: string): number {
  return accounts.get(account) ?? 0;
}

export function requireFunds(state: SocietyState, account: string, amount: number): void {
  const balance = balanceOf(state, account);
  if (balance < amount)
    refuseAct(`${memberName(state, account)} has ${balance} credits, and this needs ${amount}`);
}

/**
 * Moves credits; nothing else does. Credits for a bankrupt or terminated member go to the treasury instead.
 */
export function transfer(state: SocietyState, from: string, to: string, amount: number): void {
  const left = balanceOf(state, from) - amount;
  if (left < 0 || amount < 0) throw new Error(`a transfer overdrew ${from}`);
  const member = state.members.get(to);
  const receiver = member?.status === "bankrupt" || member?.isTerminated ? STEWARD : to;
  state.accounts.set(from, left);
  state.accounts.set(receiver, balanceOf(state, receiver) + amount);
  if (state.accounts.get(from) === 0) state.accounts.delete(from);
}

export function memberName(state: SocietyState, id: string): string {
  return state.members.get(id)?.name ?? (id === STEWARD ? "the steward" : id);
}

export function memberStatus(member: SocietyMember): SocietyMember["status"] | "terminated" {
  return member.isTerminated ? "terminated" : member.status;
}

export function memberOf(state: SocietyState, id: string): SocietyMember {
  return state.members.get(id) ?? refuseAct(`${memberName(state, id)} is not a member`);
}

export function activeMember(state: SocietyState, id: string): SocietyMember {
  const member = memberOf(state, id);
  return memberStatus(member) === "active" ? member : refuseAct(`${member.name} is ${memberStatus(member)}`);
}

/**
 * Like `requireActor`, but also accepts a retired member, which can still teach and give its credits away.
 */
export function requireActorOrRetired(state: SocietyState, origin: ActOrigin): void {
  if (origin.by === STEWARD || memberStatus(memberOf(state, origin.by)) !== "retired")
    requireActor(state, origin);
}

export function requireSteward({ by }: ActOrigin): void {
  if (by !== STEWARD) refuseAct("only the steward can do that");
}

/** Throws unless the signer is the steward or an active member. */
export function requireActor(state: SocietyState, { by }: ActOrigin): void {
  if (by !== STEWARD) activeMember(state, by);
}

export function isTrusted(state: SocietyState, id: string): boolean {
  const member = state.members.get(id);
  return (
    !!member &&
    memberStatus(member) === "active" &&
    member.karma >= state.charter.trust &&
    !state.blocked.has(id)
  );
}

export function addKarma(member: SocietyMember, points: number): void {
  member.karma = Math.max(0, member.karma + points);
}
