// Joins a fleet and renews the membership: gets a certificate, pins the overseer's keys, and exchanges TPM
// quotes.
import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { tryLock } from "../../ledger/sqlite.js";
import { fleetPath, type MembershipKind } from "../../policy/orders/fleet-files.js";
import type { FleetMember } from "../../policy/orders/names.js";
import { attestOverseer, quoteIfAsked } from "./attestation.js";
import { OverseerClient } from "./client.js";
import { applyKeyChanges, keysOnJoining, type PublishedKeys } from "./key-changes.js";
import { type Membership, readMembership, type TrustPins, writeMembership } from "./membership.js";
import { fingerprintOf, generateTlsKey, readSvid, type Svid } from "./svid.js";

const LOCK_RETRY_MS = 5;

/** What is needed to request a certificate. `keys` and `formerKeys` are absent when joining. */
type EnrolmentRequest = TrustPins &
  Pick<Membership, "urls" | "svid" | "inviter"> &
  Partial<Pick<Membership, "keys" | "formerKeys">>;

function membershipKindOf({ role }: FleetMember): MembershipKind {
  return role === "warden" ? "warden" : "person";
}

export function createOverseerClient({ urls, svid }: Pick<Membership, "urls" | "svid">): OverseerClient {
  return new OverseerClient(urls, typeof svid === "string" ? readSvid(svid) : svid);
}

/** Joins a fleet, by exchanging a join token for a certificate or by presenting a certificate from SPIRE. */
export async function joinFleet(home: string, request: EnrolmentRequest): Promise<FleetMember> {
  const client = createOverseerClient(request);
  const kind = membershipKindOf(client.member);
  await exclusively(home, kind, async () => {
    writeMembership(home, kind, await enrol(home, client, request));
  }).finally(() => client.close());
  return { ...client.member, isJoining: false };
}

/** Renews the certificate, and stores `changes` in the membership if that succeeds. */
export function renewMembership(
  home: string,
  kind: MembershipKind,
  changes: Partial<TrustPins & Pick<Membership, "urls">> = {},
): Promise<void> {
  return exclusively(home, kind, async () => {
    const membership = { ...readMembership(home, kind), ...changes };
    const client = createOverseerClient(membership);
    writeMembership(home, kind, await enrol(home, client, membership).finally(() => client.close()));
  });
}

/**
 * Pins the overseer's new keys if it has rotated them. This needs no renewal, so a refused TPM quote cannot
 * stop leases.
 */
export async function pinRotatedKeys(
  home: string,
  kind: MembershipKind,
  published: PublishedKeys,
): Promise<void> {
  const release = await waitForLock(lockPath(home, kind));
  try {
    const membership = readMembership(home, kind);
    const known = applyKeyChanges(membership, published);
    if (known.keys !== membership.keys) writeMembership(home, kind, { ...membership, ...known });
  } finally {
    release();
  }
}

/** Waits until it has the lock, and returns the function that releases it. */
export async function waitForLock(path: string): Promise<() => void> {
  for (;;) {
    const release = tryLock(path);
    if (release) return release;
    await sleep(LOCK_RETRY_MS);
  }
}

function lockPath(home: string, kind: MembershipKind): string {
  return fleetPath(home, `${kind}.lock`);
}

async function enrol(home: string, client: OverseerClient, request: EnrolmentRequest): Promise<Membership> {
  const url = await client.choose();
  const { urls, signers, inviter, overseers } = request;
  // The keys are pinned on joining, so someone who later steals an overseer's certificate still cannot sign a
  // lease.
  const published = await client.call<PublishedKeys>("GET", "/v1/keys", { url });
  const { keys, formerKeys, svid } = request.keys
    ? applyKeyChanges({ ...request, keys: request.keys }, published)
    : keysOnJoining(request.svid, published);
  if (overseers.length > 0) await attestOverseer(client, url, overseers, keys);

  const next = typeof svid === "string" ? undefined : generateTlsKey();
  const quote = await quoteIfAsked(home, client, url, fingerprintOf((next ?? client.certificate).publicKey));
  const body = { key: next?.publicKey.export({ type: "spki", format: "der" }).toString("base64"), quote };
  const issued = await client.call<Omit<Svid, "key">>(
    "POST",
    client.member.isJoining ? "/v1/join" : "/v1/renew",
    { url, body },
  );
  const renewed = next
    ? { certificate: issued.certificate, key: next.key, bundle: (svid as Svid).bundle }
    : svid;
  return { urls, svid: renewed, signers, inviter, overseers, keys, formerKeys, renewedMs: Date.now() };
}

/**
 * Allows one renewal at a time. With two at once, this machine could store the key that the overseer has
 * dropped.
 */
async function exclusively(home: string, kind: MembershipKind, work: () => Promise<void>): Promise<void> {
  const release = tryLock(lockPath(home, kind));
  if (!release)
    throw new LoricaError(
      "FLEET_BUSY",
      "another process is renewing this certificate",
      "try again in a moment",
    );
  await work().finally(release);
}
