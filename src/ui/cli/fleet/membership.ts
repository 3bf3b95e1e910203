// The `fleet` commands for this machine's own membership: `join`, `renew`, `whoami`, `leave` and `svid`.
import { resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { readText } from "../../../base/text.js";
import { joinFleet, renewMembership } from "../../../fleet/member/enrolment.js";
import {
  certificateExpiry,
  exportSvid,
  type FleetIdentity,
  fetchIdentity,
  leaveFleet,
  requireMemberships,
} from "../../../fleet/member/identity.js";
import { readMeasurement } from "../../../fleet/member/invitations.js";
import { pinnedKeys, type TrustPins } from "../../../fleet/member/membership.js";
import type { Svid } from "../../../fleet/member/svid.js";
import { parseJoinToken } from "../../../fleet/member/token.js";
import { syncOrders } from "../../../fleet/sync/sync-once.js";
import { parsePublicKey } from "../../../ledger/keys/trust.js";
import { memberId } from "../../../policy/orders/names.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { alignColumns, parseOverseerUrl, withLink } from "./common.js";

const TOKEN_BYTES_MAX = 64 << 10;

interface MembershipFlags {
  readonly url?: string[];
  readonly signer?: string[];
  readonly expectOverseer?: string[];
}

export async function join(
  given: string | undefined,
  flags: MembershipFlags & { readonly svid?: string },
): Promise<void> {
  if ((given === undefined) === (flags.svid === undefined) || (flags.svid && !flags.url))
    throw new LoricaError(
      "USAGE",
      "give a token, or else --svid and --url",
      "an operator makes a token with: lorica fleet invite",
    );
  const text = given === "-" ? await readText("-", TOKEN_BYTES_MAX) : given;
  const { urls = [], inviter, ...token } = text === undefined ? {} : parseJoinToken(text);
  const svid = flags.svid ? resolve(flags.svid) : (token as Svid);
  const member = await joinFleet(resolveHome(), {
    urls,
    svid,
    inviter,
    signers: [],
    overseers: [],
    ...(await readMembershipFlags(flags)),
  });
  print(`Joined as ${memberId(member)}.`);
  if (member.role !== "warden") return;
  const pinned = await withLink("warden", async (link) => {
    await syncOrders(link);
    return pinnedKeys(link.membership);
  });
  printNote(
    "From now on this machine sends every agent's records to the overseer, and obeys its operators.",
    pinned.length > 0
      ? `A constitution can run programs here only if it is signed by: ${pinned.join(", ")}`
      : "No signer is pinned, so no constitution can run programs here. To pin one: lorica fleet renew --signer KEY",
  );
}

export async function renew(flags: MembershipFlags): Promise<void> {
  const changes = await readMembershipFlags(flags);
  for (const kind of requireMemberships(resolveHome())) {
    await renewMembership(resolveHome(), kind, changes);
    await withLink(kind, async (link) => {
      if (kind === "warden") await syncOrders(link);
      print(`${link.client.id} is valid until ${certificateExpiry(link)}.`);
    });
  }
}

export async function whoami(flags: { readonly json?: boolean }): Promise<void> {
  const identities: FleetIdentity[] = [];
  for (const kind of requireMemberships(resolveHome()))
    identities.push(await withLink(kind, (link) => fetchIdentity(link, kind)));
  if (flags.json) return printJson(identities);
  for (const {
    id,
    expires,
    overseers,
    key_exchange,
    witness,
    former_witnesses,
    signer,
    pinned,
  } of identities) {
    const rows = [
      ["expires", expires],
      ["overseers", overseers.join(" ")],
      ["key exchange", key_exchange ?? ""],
      ["witness", witness],
      ...former_witnesses.map((key) => ["former witness", key]),
      ...(pinned ? [["pinned signers", pinned.join(" ") || "none"]] : []),
    ];
    print(
      id,
      ...alignColumns([...rows, ...(signer ? [["signs with", signer]] : [])]).map((line) => `  ${line}`),
    );
  }
}

export function leave(): void {
  leaveFleet(resolveHome());
  print(
    "This machine is in no fleet. The overseer keeps what it was sent, and lists it until: lorica fleet remove",
  );
}

export async function writeSvid(folder: string): Promise<void> {
  const names = await withLink("person", async (link) => exportSvid(link, folder));
  printNote(`Wrote ${names.join(", ")}. They stop working after two renewals, so run this daily.`);
}

async function readMembershipFlags({
  url,
  signer,
  expectOverseer,
}: MembershipFlags): Promise<Partial<TrustPins & { urls: string[] }>> {
  return {
    ...(url && { urls: url.map(parseOverseerUrl) }),
    ...(signer && { signers: signer.map((key) => parsePublicKey(key, "--signer").publicKey) }),
    ...(expectOverseer && { overseers: await Promise.all(expectOverseer.map(readMeasurement)) }),
  };
}
