// Authenticates and authorizes each request: who the client certificate names, whether that role may use the
// route, and whether the member is still in the fleet with that key.
import type { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { LoricaError } from "../../base/errors.js";
import { type FleetMember, parseMemberId } from "../../policy/orders/names.js";
import { ordersFor, type TpmExpectation } from "../../policy/orders/orders.js";
import { fingerprintOf, spiffeIdOf, validityPeriod } from "../member/svid.js";
import { isLeaf } from "./authority.js";
import { qualifiedMemberName } from "./member-state.js";
import type { VerifiedMemberState } from "./member-table.js";
import { callerRefused, removedMemberError, replacedKeyError, spentTokenError } from "./refusals.js";
import type { Caller, OverseerServices, Route } from "./route.js";

const callersBySocket = new WeakMap<TLSSocket, (Caller & { readonly untilMs: number }) | undefined>();

/**
 * Returns the caller that the connection's certificate names. Throws if the certificate is not a member's,
 * has expired, or has a role that the route does not allow. Call this and `requireMember` for every request,
 * because a connection can stay open after its certificate expires or its member is removed.
 */
export function identifyCaller(socket: TLSSocket, route: Pick<Route, "roles">, domain: string): Caller {
  if (!callersBySocket.has(socket)) callersBySocket.set(socket, readCaller(socket, domain));
  const caller = callersBySocket.get(socket);
  if (!caller)
    throw callerRefused(
      `that certificate is not an X.509-SVID of the form spiffe://${domain}/lorica/TENANT/ROLE/NAME`,
    );
  if (caller.untilMs < Date.now()) throw callerRefused("that certificate has expired");
  const role = caller.isJoining ? "joining" : caller.role;
  if (!route.roles.includes(role))
    throw new LoricaError(
      "ROLE_REFUSED",
      `${caller.isJoining ? "a join token" : `the role ${role}`} does not allow this`,
      `it is for: ${route.roles.join(", ")}`,
    );

  return caller;
}

/**
 * Throws unless the caller's join token is unspent, or the caller is a current member with an accepted key.
 */
export async function requireMember(caller: Caller, route: Route, services: OverseerServices): Promise<void> {
  const { members, secrets } = services;
  if (caller.isJoining) {
    if (await members.isTokenValid(caller, caller.key)) return;
    throw spentTokenError();
  }
  const state = await members.table.read(caller);
  if (checkMemberKey(caller, state, secrets.authority !== undefined) === "registered") return;
  if (!state) await members.add(caller);
  if (!route.isBeforeAttestation && expectedMeasurements(caller, services))
    throw new LoricaError(
      "FLEET_UNATTESTED",
      "this machine's TPM has not attested that key",
      "run: lorica fleet renew",
    );
}

/**
 * Checks the caller's key against its member's state, and throws if the caller must be refused. The built-in
 * authority registers every key that it certifies, so only a key from SPIRE can be "unregistered".
 */
export function checkMemberKey(
  caller: Caller,
  state: VerifiedMemberState | undefined,
  hasOwnAuthority: boolean,
): "registered" | "unregistered" {
  if (state?.isForged)
    throw callerRefused(`no overseer wrote the database's row for ${caller.role} ${caller.name}`);
  if (state?.removed) throw removedMemberError(caller);
  if (state?.keys.includes(caller.key)) return "registered";
  if (hasOwnAuthority) throw replacedKeyError(caller);
  return "unregistered";
}

/**
 * The rate-limit account that a request counts against. Keys that are not the member's current ones share a
 * second account, so that whoever holds a replaced key cannot use up the member's rate.
 */
export function rateLimitAccount(caller: Caller, { members }: OverseerServices): string {
  const isCurrent = members.copy.memberState(caller)?.keys.includes(caller.key);
  return isCurrent ? qualifiedMemberName(caller) : `${qualifiedMemberName(caller)}/other`;
}

/** The TPM measurements that an operator requires of this warden, if any. */
export function expectedMeasurements(
  member: FleetMember,
  { orderStore }: OverseerServices,
): TpmExpectation | undefined {
  if (member.role !== "warden") return undefined;
  const orders = orderStore.entriesFor(member).map(({ order }) => order);
  return ordersFor(orders, "expect", [member.name])[0]?.statement.expectation ?? undefined;
}

function readCaller(socket: TLSSocket, domain: string): (Caller & { untilMs: number }) | undefined {
  const [certificate, own] = [
    socket.getPeerX509Certificate(),
    socket.getX509Certificate() as X509Certificate,
  ];
  const member =
    socket.authorized && certificate && isLeaf(certificate) && parseMemberId(spiffeIdOf(certificate) ?? "");
  if (!member || member.domain !== domain) return undefined;
  const keys = { key: fingerprintOf(certificate.publicKey), overseerKey: fingerprintOf(own.publicKey) };
  return { ...member, ...keys, untilMs: validityPeriod(certificate).untilMs };
}
