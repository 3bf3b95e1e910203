import { LoricaError } from "../../base/errors.js";

export const ROLES = ["warden", "operator", "auditor"] as const;
export type Role = (typeof ROLES)[number];

/** Of a tenant or a member. It has no dot, so that a chain's name tells its machine. */
export const NAME = /^[a-z0-9][a-z0-9_-]{0,62}$/;
export const TRUST_DOMAIN = /^[a-z0-9._-]{1,255}$/;
export const CHAIN_NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;
/** Whom an order is for: `*` is every agent of the tenant, `WARDEN` those of one machine, `WARDEN.AGENT` one. */
export const TARGET = /^(?:\*|[a-z0-9][a-z0-9_-]{0,62}(?:\.[A-Za-z0-9][\w.-]{0,63})?)$/;
export const EVERYONE = "*";

const MEMBER_ID = /^spiffe:\/\/([^/]+)\/lorica\/([^/]+)\/(joining\/)?(warden|operator|auditor)\/([^/]+)$/;

export interface Member {
  readonly domain: string;
  readonly tenant: string;
  readonly role: Role;
  readonly name: string;
  /** It holds a join token, which is good for nothing else. */
  readonly isJoining?: boolean;
}

export function idOf({ domain, tenant, role, name, isJoining }: Member): string {
  return `spiffe://${domain}/lorica/${tenant}/${isJoining ? "joining/" : ""}${role}/${name}`;
}

export function overseerId(domain: string): string {
  return `spiffe://${domain}/lorica/overseer`;
}

/** Undefined if that SPIFFE ID is not one of a fleet's members. */
export function memberIn(id: string): Member | undefined {
  const [, domain = "", tenant = "", joining, role, name = ""] = MEMBER_ID.exec(id) ?? [];
  if (!TRUST_DOMAIN.test(domain) || !NAME.test(tenant) || !NAME.test(name)) return undefined;
  return { domain, tenant, role: role as Role, name, isJoining: joining !== undefined };
}

export function requireName(text: string, of: string): string {
  if (NAME.test(text)) return text;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(text)} cannot name ${of}`,
    "use up to 63 lower-case letters, digits, dashes and underscores",
  );
}

export function chainName(warden: string, agent: string): string {
  return `${warden}.${agent}`;
}

export function wardenOf(target: string): string {
  return target.split(".", 1)[0] ?? "";
}

/** The targets that reach an agent, or with none its machine, the narrowest first. */
export function targetsOf(warden: string, agent?: string): string[] {
  return [...(agent === undefined ? [] : [chainName(warden, agent)]), warden, EVERYONE];
}
