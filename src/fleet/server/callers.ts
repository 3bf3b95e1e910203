import type { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { LoricaError } from "../../base/errors.js";
import { type Member, memberIn } from "../../policy/orders/names.js";
import { type Expectation, ordersFor } from "../../policy/orders/orders.js";
import { fingerprintOf, lifeOf, spiffeIdOf } from "../member/svid.js";
import { isLeaf } from "./authority.js";
import type { Caller, Parts, Route } from "./route.js";
import { nameOf } from "./standing.js";

const peers = new WeakMap<TLSSocket, (Caller & { readonly untilMs: number }) | undefined>();

/** A connection can outlast its certificate and its member, so this and `requireMember` are asked for every request. */
export function identify(socket: TLSSocket, route: Pick<Route, "roles">, domain: string): Caller {
  if (!peers.has(socket)) peers.set(socket, peerOf(socket, domain));
  const caller = peers.get(socket);
  if (!caller)
    throw refused(
      `that certificate is not an X.509-SVID of the form spiffe://${domain}/lorica/TENANT/ROLE/NAME`,
    );
  if (caller.untilMs < Date.now()) throw refused("that certificate has expired");
  const role = caller.isJoining ? "joining" : caller.role;
  if (!route.roles.includes(role))
    throw new LoricaError(
      "ROLE_REFUSED",
      `${caller.isJoining ? "a join token" : `the role ${role}`} does not allow this`,
      `it is for: ${route.roles.join(", ")}`,
    );

  return caller;
}

export async function requireMember(caller: Caller, route: Route, parts: Parts): Promise<void> {
  const { members, secrets } = parts;
  if (caller.isJoining) {
    if (await members.isTokenValid(caller, caller.key)) return;
    throw spentToken();
  }
  const standing = await members.table.read(caller);
  if (standing?.isForged)
    throw refused(`no overseer wrote the database's row for ${caller.role} ${caller.name}`);
  if (standing?.removed) throw removedMember(caller);
  if (standing?.keys.includes(caller.key)) return;
  if (secrets.authority) throw replacedKey(caller);
  if (!standing) await members.add(caller);
  if (!route.isBeforeAttestation && expectationOf(caller, parts))
    throw new LoricaError(
      "FLEET_UNATTESTED",
      "this machine's TPM has not vouched for that key",
      "run: lorica fleet renew",
    );
}

/** Other keys of a member's name share a second account, so that a key which was replaced cannot use up the member's rate. */
export function accountOf(caller: Caller, { members }: Parts): string {
  const isCurrent = members.copy.standingOf(caller)?.keys.includes(caller.key);
  return isCurrent ? nameOf(caller) : `${nameOf(caller)}/other`;
}

export function expectationOf(member: Member, { book }: Parts): Expectation | undefined {
  if (member.role !== "warden") return undefined;
  const orders = book.entriesFor(member).map(({ order }) => order);
  return ordersFor(orders, "expect", [member.name])[0]?.statement.expectation ?? undefined;
}

export function spentToken(): LoricaError {
  return refused("that join token has been used, or was withdrawn");
}

export function removedMember({ role, name }: Member): LoricaError {
  return refused(`${role} ${name} was removed from the fleet`);
}

export function replacedKey({ role, name }: Member): LoricaError {
  return refused(`that certificate of ${role} ${name} has been replaced by a later one`);
}

function peerOf(socket: TLSSocket, domain: string): (Caller & { untilMs: number }) | undefined {
  const [certificate, own] = [
    socket.getPeerX509Certificate(),
    socket.getX509Certificate() as X509Certificate,
  ];
  const member =
    socket.authorized && certificate && isLeaf(certificate) && memberIn(spiffeIdOf(certificate) ?? "");
  if (!member || member.domain !== domain) return undefined;
  const keys = { key: fingerprintOf(certificate.publicKey), overseerKey: fingerprintOf(own.publicKey) };
  return { ...member, ...keys, untilMs: lifeOf(certificate).untilMs };
}

function refused(message: string): LoricaError {
  return new LoricaError("FLEET_REFUSED", message, "ask an operator for a new token, and join with it");
}
