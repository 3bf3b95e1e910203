// This machine's fleet identities: listing, describing and exporting them, and deleting them to leave the fleet.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { OperatorKey } from "../../ledger/keys/operator.js";
import { fleetPath, isJoined, type MembershipKind, membershipPath } from "../../policy/orders/fleet-files.js";
import { listFirstFew } from "../../record/describe/phrases.js";
import { runningAgents } from "../../sandbox/workspace/run-markers.js";
import type { FleetLink } from "./link.js";
import { pinnedKeys } from "./membership.js";
import { SVID_FILES, type Svid, validityPeriod } from "./svid.js";

/** `lorica fleet whoami --json` prints these fields. */
export interface FleetIdentity {
  readonly id: string;
  readonly expires: string;
  readonly overseers: readonly string[];
  readonly key_exchange: string | undefined;
  readonly witness: string;
  readonly former_witnesses: readonly string[];
  /** For an operator, the public key that signs their orders. */
  readonly signer: string | null;
  /** For a warden, the operator keys that it has pinned. */
  readonly pinned: readonly string[] | null;
}

/** Whether this machine has joined as a warden, as a person, or both. Throws if it has joined no fleet. */
export function requireMemberships(home: string): MembershipKind[] {
  const kinds = (["warden", "person"] as const).filter((kind) => isJoined(home, kind));
  if (kinds.length > 0) return kinds;
  throw new LoricaError(
    "FLEET_NONE",
    "this machine has joined no fleet",
    "get a token from an operator, then: lorica fleet join TOKEN",
  );
}

/** Contacts the overseer, to learn the current fleet keys and the key exchange in use. */
export async function fetchIdentity(link: FleetLink, kind: MembershipKind): Promise<FleetIdentity> {
  await link.pinRotatedKeys();
  await link.call("GET", "/healthz");
  const { id, member, keyExchange } = link.client;
  const { urls, keys, formerKeys = [] } = link.membership;
  return {
    id,
    expires: certificateExpiry(link),
    overseers: urls,
    key_exchange: keyExchange,
    witness: keys.witness,
    former_witnesses: formerKeys.map(({ witness }) => witness),
    signer: member.role === "operator" ? new OperatorKey(link.home).publicKey : null,
    pinned: kind === "warden" ? pinnedKeys(link.membership) : null,
  };
}

/** When the member's certificate expires, as an ISO 8601 time. */
export function certificateExpiry({ client }: FleetLink): string {
  return new Date(validityPeriod(client.certificate).untilMs).toISOString();
}

/** Writes the member's certificate, private key and root certificate to `folder`. Returns the file names. */
export function exportSvid({ membership: { svid } }: FleetLink, folder: string): string[] {
  if (typeof svid === "string") throw new LoricaError("USAGE", `SPIRE keeps them in ${svid} already`);
  for (const [part, name] of Object.entries(SVID_FILES))
    writeDurably(join(folder, name), svid[part as keyof Svid]);
  return Object.values(SVID_FILES);
}

/** Deletes the identities and the fleet's orders. A warden cannot leave while an agent is running under them. */
export function leaveFleet(home: string): void {
  const kinds = requireMemberships(home);
  const running = [...runningAgents(home)];
  if (kinds.includes("warden") && running.length > 0)
    throw new LoricaError(
      "USAGE",
      `leaving would lift the fleet's orders from what is running: ${listFirstFew(running)}`,
      "end those runs first",
    );
  const state = ["lease.json", "unsent"].map((name) => fleetPath(home, name));
  for (const path of [...kinds.map((kind) => membershipPath(home, kind)), ...state])
    rmSync(path, { force: true, recursive: true });
}
