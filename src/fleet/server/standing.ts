// A member's standing, and the row that holds it. The row carries a tag under the overseers' key, so that someone
// who can only write the database cannot make one, and a rank, so that an old one can be told from the current one.
import type { Member } from "../../policy/orders/names.js";
import type { Secrets } from "./secrets.js";

export type MemberName = Pick<Member, "tenant" | "role" | "name">;

/**
 * When the member was last removed or let back in, when it last joined, and when anything else last changed, compared
 * in that order. So nothing that a member does at an overseer that has not heard of its removal outranks the removal.
 */
export type Rank = readonly [admission: number, joining: number, change: number];

export interface UnspentToken {
  /** The fingerprint of its key. */
  readonly key: string;
  readonly expiresMs: number;
  /** The operator who asked for it, and the first part of its rank then. Undefined if it was made at an overseer. */
  readonly inviter?: { readonly name: string; readonly admission: number } | undefined;
}

export interface Standing extends MemberName {
  readonly rank: Rank;
  readonly removed: boolean;
  /** The fingerprints of its newest key, and of the one that it renewed with, in case the answer was lost. */
  readonly keys: readonly string[];
  readonly tokens: readonly UnspentToken[];
  /** What its next quote must answer. */
  readonly challenge: { readonly nonce: string; readonly expiresMs: number } | null;
}

export interface MemberRow extends MemberName, Pick<Standing, "removed" | "keys"> {
  /** The rest of the standing, as JSON. Null in a row that Lorica 0.1 wrote, as is the tag. */
  readonly details: string | null;
  readonly tag: string | null;
}

export const MEMBER_COLUMNS = "tenant, role, name, removed, keys, details, tag";

/** Its rank falls with time, so that deleting a member's row and having it made again outranks nothing. */
export function firstStanding({ tenant, role, name }: MemberName): Standing {
  const rank = [-Date.now(), 0, 0] as const;
  return { tenant, role, name, rank, removed: false, keys: [], tokens: [], challenge: null };
}

export function advanced([admission, joining, change]: Rank, by: "admission" | "joining" | "change"): Rank {
  const next = (last: number): number => Math.max(last + 1, Date.now());
  return [
    by === "admission" ? next(admission) : admission,
    by === "joining" ? next(joining) : joining,
    next(change),
  ];
}

export function outranks(rank: readonly number[], other: readonly number[]): boolean {
  return (rank.map((part, at) => part - (other[at] ?? 0)).find((difference) => difference !== 0) ?? 0) > 0;
}

export function nameOf({ tenant, role, name }: MemberName): string {
  return `${tenant}/${role}/${name}`;
}

export function rowOf({ tenant, role, name, removed, keys, ...rest }: Standing, secrets: Secrets): MemberRow {
  const row = { tenant, role, name, removed, keys, details: JSON.stringify(rest) };
  return { ...row, tag: tagOf(row, secrets) };
}

/** Undefined unless an overseer with these keys wrote the row. */
export function standingIn(row: MemberRow | undefined, secrets: Secrets): Standing | undefined {
  if (!row?.details || row.tag !== tagOf(row, secrets)) return undefined;
  const { tenant, role, name, removed, keys, details } = row;
  return { tenant, role, name, removed, keys, ...JSON.parse(details) };
}

function tagOf(
  { tenant, role, name, removed, keys, details }: Omit<MemberRow, "tag">,
  secrets: Secrets,
): string {
  return secrets.tagOf("member", tenant, role, name, removed, keys, details);
}
