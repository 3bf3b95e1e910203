// A member's state, the changes that it can go through, and the database row that stores it.
// The row carries a tag (an HMAC under the overseers' key), so someone who can only write the database cannot
// forge one. It also carries a rank, so an old row can be told from the current one.
import type { FleetMember } from "../../policy/orders/names.js";
import type { OverseerSecrets } from "./secrets.js";

export type MemberName = Pick<FleetMember, "tenant" | "role" | "name">;

/**
 * The version of a member's state. Its parts are the times when the member was last removed or readmitted,
 * when it last joined, and when anything else last changed, and they are compared in that order. So a
 * removal outranks anything that the member does at an overseer that has not yet learned of the removal.
 */
export type Rank = readonly [admission: number, joining: number, change: number];

export interface UnspentToken {
  /** The fingerprint of the token's key. */
  readonly key: string;
  readonly expiresMs: number;
  /**
   * The operator who requested the token, and the `admission` part of that operator's rank at the time.
   * Undefined if the token was created with `lorica serve invite`.
   */
  readonly inviter?: { readonly name: string; readonly admission: number } | undefined;
}

export interface MemberState extends MemberName {
  readonly rank: Rank;
  readonly removed: boolean;
  /**
   * The fingerprints of the member's newest key and of the key that it last renewed with. The older one stays
   * valid in case the response to that renewal was lost.
   */
  readonly keys: readonly string[];
  readonly tokens: readonly UnspentToken[];
  /** The nonce that the member's next TPM quote must include. */
  readonly challenge: { readonly nonce: string; readonly expiresMs: number } | null;
}

export interface MemberRow extends MemberName, Pick<MemberState, "removed" | "keys"> {
  /** The rest of the state, as JSON. This and `tag` are null in a row that Lorica 0.1 wrote. */
  readonly details: string | null;
  readonly tag: string | null;
}

export const MEMBER_COLUMNS = "tenant, role, name, removed, keys, details, tag";

/**
 * The state of a new member. Its rank is lower the later it is created, so deleting a member's row and having
 * it recreated cannot outrank any earlier state.
 */
export function initialMemberState({ tenant, role, name }: MemberName): MemberState {
  const rank = [-Date.now(), 0, 0] as const;
  return { tenant, role, name, rank, removed: false, keys: [], tokens: [], challenge: null };
}

/** The state after an invitation, which also readmits a removed member. There is no `token` with SPIRE. */
export function afterInvitation(state: MemberState, token: UnspentToken | undefined): MemberState {
  return {
    ...initialMemberState(state),
    rank: advanceRank(state.rank, state.removed ? "admission" : "change"),
    keys: state.keys,
    tokens: token ? [...state.tokens.filter(isUnexpired), token] : [],
    challenge: state.challenge,
  };
}

/**
 * The state after joining: the token is spent and `key` replaces all earlier keys. Undefined if there is no
 * such token.
 */
export function afterJoining(state: MemberState, tokenKey: string, key: string): MemberState | undefined {
  const tokens = state.tokens.filter((token) => token.key !== tokenKey);
  if (tokens.length === state.tokens.length) return undefined;
  return { ...state, rank: advanceRank(state.rank, "joining"), keys: [key], tokens };
}

/**
 * The state after a renewal for `key`. Undefined if `presented`, the key that the member called with, is no
 * longer one of its keys. `presented` is null if SPIRE issued the certificate.
 */
export function afterRenewal(
  state: MemberState,
  presented: string | null,
  key: string,
): MemberState | undefined {
  if (presented !== null && !state.keys.includes(presented)) return undefined;
  const earlier = presented === null ? state.keys.slice(0, 1) : [presented];
  return { ...state, rank: advanceRank(state.rank, "change"), keys: [key, ...earlier] };
}

/** The state after removal, which has no keys and no tokens. */
export function afterRemoval(state: MemberState): MemberState {
  return { ...initialMemberState(state), rank: advanceRank(state.rank, "admission"), removed: true };
}

export function withChallenge(state: MemberState, challenge: MemberState["challenge"]): MemberState {
  return { ...state, rank: advanceRank(state.rank, "change"), challenge };
}

/**
 * True if the operator who requested the token has not been removed since, even if it was later readmitted.
 * Otherwise a removed operator could come back with a token that it had created for another name.
 */
export function isInviterCurrent(token: UnspentToken, inviter: MemberState | undefined): boolean {
  return inviter?.removed === false && inviter.rank[0] === token.inviter?.admission;
}

export function isUnexpired({ expiresMs }: { readonly expiresMs: number }): boolean {
  return expiresMs > Date.now();
}

/** Each part that advances follows the clock, but still rises if the clock was set back. */
function advanceRank([admission, joining, change]: Rank, by: "admission" | "joining" | "change"): Rank {
  const next = (last: number): number => Math.max(last + 1, Date.now());
  return [
    by === "admission" ? next(admission) : admission,
    by === "joining" ? next(joining) : joining,
    next(change),
  ];
}

/** True if `rank` is strictly later than `other`. */
export function outranks(rank: readonly number[], other: readonly number[]): boolean {
  return (rank.map((part, at) => part - (other[at] ?? 0)).find((difference) => difference !== 0) ?? 0) > 0;
}

export function qualifiedMemberName({ tenant, role, name }: MemberName): string {
  return `${tenant}/${role}/${name}`;
}

/** Encodes a state as a row, tagged with the current keys. */
export function encodeMemberRow(
  { tenant, role, name, removed, keys, ...rest }: MemberState,
  secrets: OverseerSecrets,
): MemberRow {
  const row = { tenant, role, name, removed, keys, details: JSON.stringify(rest) };
  return { ...row, tag: computeTag(row, secrets) };
}

/** Decodes a row. Undefined unless its tag shows that an overseer with these keys wrote it. */
export function verifyMemberRow(
  row: MemberRow | undefined,
  secrets: OverseerSecrets,
): MemberState | undefined {
  if (!row?.details || row.tag !== computeTag(row, secrets)) return undefined;
  const { tenant, role, name, removed, keys, details } = row;
  return { tenant, role, name, removed, keys, ...JSON.parse(details) };
}

function computeTag(
  { tenant, role, name, removed, keys, details }: Omit<MemberRow, "tag">,
  secrets: OverseerSecrets,
): string {
  return secrets.tagOf("member", tenant, role, name, removed, keys, details);
}
