// The names in a fleet: its members' SPIFFE IDs, its agents' chains, and the targets of orders.
import { LoricaError } from "../../base/errors.js";

export const ROLES = ["warden", "operator", "auditor"] as const;
export type FleetRole = (typeof ROLES)[number];

/**
 * The name of a tenant or a member. It has no dot, so the chain name `WARDEN.AGENT` splits in only one way.
 */
export const MEMBER_NAME = /^[a-z0-9][a-z0-9_-]{0,62}$/;
export const TRUST_DOMAIN = /^[a-z0-9._-]{1,255}$/;
export const CHAIN_NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;
/**
 * The target of an order: `*` for every agent of the tenant, `WARDEN` for those on one machine, or
 * `WARDEN.AGENT`.
 */
export const TARGET = /^(?:\*|[a-z0-9][a-z0-9_-]{0,62}(?:\.[A-Za-z0-9][\w.-]{0,63})?)$/;
export const EVERYONE = "*";

const MEMBER_ID = /^spiffe:\/\/([^/]+)\/lorica\/([^/]+)\/(joining\/)?(warden|operator|auditor)\/([^/]+)$/;

export interface FleetMember {
  readonly domain: string;
  readonly tenant: string;
  readonly role: FleetRole;
  readonly name: string;
  /** True for the holder of a join token, who can do nothing but join. */
  readonly isJoining?: boolean;
}

export function memberId({ domain, tenant, role, name, isJoining }: FleetMember): string {
  return `spiffe://${domain}/lorica/${tenant}/${isJoining ? "joining/" : ""}${role}/${name}`;
}

export function overseerId(domain: string): string {
  return `spiffe://${domain}/lorica/overseer`;
}

/** Parses a member's SPIFFE ID. Returns undefined for any other ID. */
export function parseMemberId(id: string): FleetMember | undefined {
  const [, domain = "", tenant = "", joining, role, name = ""] = MEMBER_ID.exec(id) ?? [];
  if (!TRUST_DOMAIN.test(domain) || !MEMBER_NAME.test(tenant) || !MEMBER_NAME.test(name)) return undefined;
  return { domain, tenant, role: role as FleetRole, name, isJoining: joining !== undefined };
}

/** Returns `text` if it is a valid name, and otherwise throws. `what` says what it names, such as "a tenant". */
export function requireName(text: string, what: string): string {
  if (MEMBER_NAME.test(text)) return text;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(text)} cannot name ${what}`,
    "use up to 63 lower-case letters, digits, dashes and underscores",
  );
}

export function chainName(warden: string, agent: string): string {
  return `${warden}.${agent}`;
}

/** The machine's name in a target or a chain name. */
export function wardenOf(target: string): string {
  return target.split(".", 1)[0] ?? "";
}

/**
 * The targets that cover an agent, or a whole machine if `agent` is undefined. The most specific comes first.
 */
export function targetsOf(warden: string, agent?: string): string[] {
  return [...(agent === undefined ? [] : [chainName(warden, agent)]), warden, EVERYONE];
}
