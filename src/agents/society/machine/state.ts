import { LoricaError } from "../../../base/errors.js";
import type { Act, ActOf, NamedFile } from "./acts.js";

/** The operator who founded the society. It holds the treasury, admits members, and says how checks went. */
export const STEWARD = "steward";

export interface Earnings {
  reward: number;
  inference: number;
  learning: number;
}

export interface Member {
  readonly id: string;
  readonly name: string;
  readonly key: string;
  status: "active" | "retired" | "bankrupt";
  /** Its warden ended it at L5. That stays, whatever else becomes of it. */
  isTerminated: boolean;
  /** It went bankrupt with a contract open. */
  leftWork: boolean;
  karma: number;
  openProposals: number;
  /** In this generation, and in all. */
  recent: Earnings & { hasWorked: boolean };
  readonly total: Earnings;
  readonly history: { readonly generation: number; readonly karma: number; readonly roc: number }[];
}

export interface FirmRule {
  readonly text: string;
  readonly author: string;
  /** The contract that taught it. */
  readonly contract: number;
  helped: number;
  harmed: number;
}

export interface Firm {
  readonly name: string;
  readonly members: readonly string[];
  rules: FirmRule[];
}

export interface Commit {
  readonly sequence: number;
  readonly files: readonly NamedFile[];
  readonly lessons: readonly string[];
}

export interface Contract extends Omit<ActOf<"contract">, "type" | "generations"> {
  readonly id: number;
  readonly client: string;
  readonly lastGeneration: number;
  status: "open" | "paid" | "expired";
  /** The latest of each member. */
  readonly commits: Map<string, Commit>;
  /** The files of each verdict so far. */
  readonly judged: Set<string>;
  /** The steward holds it to be real work. Any other contract moves credits, and no more. */
  isVouched: boolean;
  /** Each as "FROM ABOUT". */
  readonly feedback: Set<string>;
}

export interface Asset extends Omit<ActOf<"publish">, "type"> {
  readonly author: string;
  owner: string;
  /** Set while it is for sale. */
  auction?: { bid?: { readonly by: string; readonly amount: number } } | undefined;
}

export interface Proposal extends Omit<ActOf<"propose">, "type"> {
  readonly id: number;
  readonly by: string;
  readonly backers: Set<string>;
  isAdopted: boolean;
}

export interface State {
  readonly charter: Omit<ActOf<"found">, "type">;
  generation: number;
  /** Every credit lies in one of these: a member's, the steward's, or an escrow's. */
  readonly accounts: Map<string, number>;
  readonly members: Map<string, Member>;
  readonly firms: Map<string, Firm>;
  readonly contracts: Map<number, Contract>;
  readonly assets: Map<string, Asset>;
  /** What the end of a generation must look at. */
  readonly open: { readonly contracts: Set<Contract>; readonly auctions: Set<Asset> };
  readonly proposals: Map<number, Proposal>;
  /** The members and assets on an adopted block list. */
  readonly blocked: Set<string>;
}

/** Who acts, and the place of the record. */
export interface Turn {
  readonly by: string;
  readonly sequence: number;
}

/** A move judges an act and changes nothing. If it does not throw, what it returns carries the act out. */
export type Move<Type extends Act["type"]> = (state: State, act: ActOf<Type>, turn: Turn) => () => void;

export function refuse(reason: string, hint?: string): never {
  throw new LoricaError("SOCIETY_REFUSED", reason, hint);
}

export function balanceOf({ accounts }: State, account: string): number {
  return accounts.get(account) ?? 0;
}

export function requireFunds(state: State, account: string, amount: number): void {
  const balance = balanceOf(state, account);
  if (balance < amount) refuse(`${nameOf(state, account)} has ${balance} credits, and this takes ${amount}`);
}

/** The only way in which credits move. What a bankrupt or terminated member would get goes to the treasury. */
export function transfer(state: State, from: string, to: string, amount: number): void {
  const left = balanceOf(state, from) - amount;
  if (left < 0 || amount < 0) throw new Error(`a move overdrew ${from}`);
  const member = state.members.get(to);
  const heir = member?.status === "bankrupt" || member?.isTerminated ? STEWARD : to;
  state.accounts.set(from, left);
  state.accounts.set(heir, balanceOf(state, heir) + amount);
  if (state.accounts.get(from) === 0) state.accounts.delete(from);
}

export function nameOf(state: State, id: string): string {
  return state.members.get(id)?.name ?? (id === STEWARD ? "the steward" : id);
}

export function standingOf(member: Member): Member["status"] | "terminated" {
  return member.isTerminated ? "terminated" : member.status;
}

export function memberOf(state: State, id: string): Member {
  return state.members.get(id) ?? refuse(`${nameOf(state, id)} is no member`);
}

export function activeMember(state: State, id: string): Member {
  const member = memberOf(state, id);
  return standingOf(member) === "active" ? member : refuse(`${member.name} is ${standingOf(member)}`);
}

/** A retired agent can still teach, and give away what it has. */
export function requireActorOrRetired(state: State, turn: Turn): void {
  if (turn.by === STEWARD || standingOf(memberOf(state, turn.by)) !== "retired") requireActor(state, turn);
}

export function requireSteward({ by }: Turn): void {
  if (by !== STEWARD) refuse("only the steward can do that");
}

export function requireActor(state: State, { by }: Turn): void {
  if (by !== STEWARD) activeMember(state, by);
}

export function isTrusted(state: State, id: string): boolean {
  const member = state.members.get(id);
  return (
    !!member &&
    standingOf(member) === "active" &&
    member.karma >= state.charter.trust &&
    !state.blocked.has(id)
  );
}

export function addKarma(member: Member, points: number): void {
  member.karma = Math.max(0, member.karma + points);
}
