import { errorCode } from "../../base/errors.js";
import { fileChangeStamp, type MembershipKind, membershipPath } from "../../policy/orders/fleet-files.js";
import type { OverseerClient, OverseerRequest } from "./client.js";
import { createOverseerClient, pinRotatedKeys, renewMembership } from "./enrolment.js";
import { findCosigner } from "./key-changes.js";
import { type Membership, readMembership } from "./membership.js";
import { svidStamp, validityPeriod } from "./svid.js";

const RENEW_AFTER_MS_MAX = 24 * 3_600_000;
const RETIRE_AFTER_MS = 120_000;

/**
 * A member's connection to its fleet. It combines the stored membership with a client, and updates both after
 * a renewal.
 */
export class FleetLink {
  membership: Membership;
  client: OverseerClient;
  #stamp: string;
  #attesting: Promise<void> | undefined;
  readonly #retired = new Set<OverseerClient>();

  constructor(
    readonly home: string,
    private readonly kind: MembershipKind,
  ) {
    const stamp = fileChangeStamp(membershipPath(home, kind));
    this.membership = readMembership(home, kind);
    this.#stamp = stamp + this.#svidStamp();
    this.client = createOverseerClient(this.membership);
  }

  get id(): string {
    return this.client.id;
  }

  /**
   * Calls the overseer's API. If the overseer first requires attestation, renews the membership and retries.
   */
  async call<Result>(method: string, path: string, call?: OverseerRequest): Promise<Result> {
    try {
      return await this.client.call(method, path, call);
    } catch (error) {
      // SPIRE has given this machine a new key, which its TPM has not attested yet.
      if (errorCode(error) !== "FLEET_UNATTESTED") throw error;
      this.#attesting ??= renewMembership(this.home, this.kind).finally(() => (this.#attesting = undefined));
      await this.#attesting;
      return this.client.call(method, path, call);
    }
  }

  /**
   * Reloads the membership and certificate if they changed on disk. If they cannot be read, throws and keeps
   * the old ones.
   */
  reload(): void {
    const stamp = fileChangeStamp(membershipPath(this.home, this.kind)) + this.#svidStamp();
    if (stamp === this.#stamp) return;
    const membership = readMembership(this.home, this.kind);
    const [old, client] = [this.client, createOverseerClient(membership)];
    [this.membership, this.client, this.#stamp] = [membership, client, stamp];
    this.#retired.add(old); // It is closed later, because its requests may still be in progress.
    setTimeout(() => this.#retired.delete(old) && old.close(), RETIRE_AFTER_MS).unref();
  }

  /** Fetches and pins the overseer's new keys, if it has rotated them. */
  async pinRotatedKeys(url?: string): Promise<void> {
    await pinRotatedKeys(this.home, this.kind, await this.call("GET", "/v1/keys", { url }));
    this.reload();
  }

  /**
   * Returns the witness key that cosigned the checkpoint, if any did. Checks for a key rotation before giving
   * up.
   */
  async findCosigner(note: string): Promise<string | undefined> {
    if (!findCosigner(this.membership, note)) await this.pinRotatedKeys();
    return findCosigner(this.membership, note);
  }

  /** Renews the certificate once half of its life or one day has passed, whichever comes first. */
  async renewIfDue(): Promise<void> {
    const { svid, renewedMs } = this.membership;
    const halfMs =
      typeof svid === "string"
        ? RENEW_AFTER_MS_MAX
        : (validityPeriod(this.client.certificate).untilMs - renewedMs) / 2;
    if (Math.abs(Date.now() - renewedMs) < Math.min(halfMs, RENEW_AFTER_MS_MAX)) return;
    await renewMembership(this.home, this.kind);
    this.reload();
  }

  close(): void {
    for (const client of [this.client, ...this.#retired]) client.close();
  }

  #svidStamp(): string {
    const { svid } = this.membership;
    return typeof svid === "string" ? svidStamp(svid) : "";
  }
}
