import { LoricaError } from "../../base/errors.js";
import { tryLock } from "../../ledger/sqlite.js";
import { fleetPath, type Seat } from "../../policy/orders/folder.js";
import type { Member } from "../../policy/orders/names.js";
import { attestOverseer, quoteIfAsked } from "./attestation.js";
import { OverseerClient } from "./client.js";
import { firstKeys, laterKeys, type PublishedKeys } from "./key-changes.js";
import { waitForLock } from "./lock.js";
import { type Demands, type Membership, readMembership, writeMembership } from "./membership.js";
import { fingerprintOf, newKey, readSvid, type Svid } from "./svid.js";

type Applicant = Demands &
  Pick<Membership, "urls" | "svid" | "inviter"> &
  Partial<Pick<Membership, "keys" | "formerKeys">>;

function seatOf({ role }: Member): Seat {
  return role === "warden" ? "warden" : "person";
}

export function clientFor({ urls, svid }: Pick<Membership, "urls" | "svid">): OverseerClient {
  return new OverseerClient(urls, typeof svid === "string" ? readSvid(svid) : svid);
}

/** Trades a token for a certificate, or shows the overseer one of SPIRE's. */
export async function join(home: string, applicant: Applicant): Promise<Member> {
  const client = clientFor(applicant);
  const seat = seatOf(client.member);
  await exclusively(home, seat, async () => {
    writeMembership(home, seat, await enrol(home, client, applicant));
  }).finally(() => client.close());
  return { ...client.member, isJoining: false };
}

export function renew(
  home: string,
  seat: Seat,
  changes: Partial<Demands & Pick<Membership, "urls">> = {},
): Promise<void> {
  return exclusively(home, seat, async () => {
    const membership = { ...readMembership(home, seat), ...changes };
    const client = clientFor(membership);
    writeMembership(home, seat, await enrol(home, client, membership).finally(() => client.close()));
  });
}

/** Pins the overseer's new keys, if it has rotated them. It needs no new certificate, so a refused quote cannot stop leases. */
export async function followKeys(home: string, seat: Seat, published: PublishedKeys): Promise<void> {
  const release = await waitForLock(lockPath(home, seat));
  try {
    const membership = readMembership(home, seat);
    const known = laterKeys(membership, published);
    if (known.keys !== membership.keys) writeMembership(home, seat, { ...membership, ...known });
  } finally {
    release();
  }
}

function lockPath(home: string, seat: Seat): string {
  return fleetPath(home, `${seat}.lock`);
}

async function enrol(home: string, client: OverseerClient, applicant: Applicant): Promise<Membership> {
  const url = await client.choose();
  const { urls, signers, inviter, overseers } = applicant;
  // The keys are pinned at joining, so whoever gets an overseer's certificate later still cannot sign a lease.
  const published = await client.call<PublishedKeys>("GET", "/v1/keys", { url });
  const { keys, formerKeys, svid } = applicant.keys
    ? laterKeys({ ...applicant, keys: applicant.keys }, published)
    : firstKeys(applicant.svid, published);
  if (overseers.length > 0) await attestOverseer(client, url, overseers, keys);

  const next = typeof svid === "string" ? undefined : newKey();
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

/** Of two renewals at once, the one that the overseer forgets could be the one that is kept. */
async function exclusively(home: string, seat: Seat, work: () => Promise<void>): Promise<void> {
  const release = tryLock(lockPath(home, seat));
  if (!release)
    throw new LoricaError(
      "FLEET_BUSY",
      "another process is renewing this certificate",
      "try again in a moment",
    );
  await work().finally(release);
}
