// The files under LORICA_HOME/fleet. The sync process writes the lease and its own state here, and wardens
// read them.

import { existsSync, rmSync, statSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { readStored } from "../../base/stored.js";
import { type Order, slotOf } from "./orders.js";

const FORMAT = {
  version: 1,
  code: "FLEET_STATE_UNREADABLE",
  remedy: "lorica fleet sync rewrites it",
} as const;

/**
 * Which of a home's two fleet memberships is meant: the machine's, or that of a person (an operator or an
 * auditor).
 */
export type MembershipKind = "warden" | "person";

/** A lease whose signatures were verified, as it is stored on this machine. */
export interface StoredLease {
  readonly warden: string;
  /** The overseer's first Ed25519 lease key. It identifies the fleet even after that key is rotated. */
  readonly grantor: string;
  /**
   * The hold and constitution orders. Each stays until a later order replaces it, even if a lease omits it.
   */
  readonly orders: readonly Order[];
  /** The serials of the orders that no pinned operator signed. Empty if this machine has pinned none. */
  readonly unvouched: readonly number[];
  /**
   * The slots of the orders that a pinned key signed. Serials are not used here, because an overseer could
   * give two orders the same one. Lorica 0.1 did not write this field.
   */
  readonly pinned?: readonly string[];
  /** For each slot, the hash of the pinned constitution that an unpinned order replaced or withdrew. */
  readonly displaced?: Readonly<Record<string, string>>;
  /**
   * For each slot, when a pinned operator last signed an order for it. This detects replays of older orders.
   */
  readonly vouchedAtMs?: Readonly<Record<string, number>>;
  /** When the lease was requested. It expires `lastsMs` after that. */
  readonly asked: ClockReading;
  readonly lastsMs: number;
}

/** A time by two clocks, because the wall clock can be set back and the uptime restarts at each boot. */
export interface ClockReading {
  readonly wallMs: number;
  readonly uptimeMs: number;
}

export interface SyncProcessState {
  readonly pid: number;
  /** True if an overseer has sent the orders and is still answering. */
  readonly isInTouch?: boolean;
  /** The reason, if no overseer is granting a lease. */
  readonly trouble?: string | undefined;
  /** The TLS key exchange of the connection to the overseer. */
  readonly keyExchange?: string | undefined;
}

export function fleetPath(home: string, ...names: string[]): string {
  return join(home, "fleet", ...names);
}

export function membershipPath(home: string, kind: MembershipKind): string {
  return fleetPath(home, `${kind}.json`);
}

export function overseerPath(home: string): string {
  return join(home, "overseer.json");
}

export function isJoined(home: string, kind: MembershipKind = "warden"): boolean {
  return existsSync(membershipPath(home, kind));
}

export function constitutionPath(home: string, hash: string): string {
  if (/^[0-9a-f]{64}$/.test(hash)) return fleetPath(home, "constitutions", `${hash}.yaml`);
  throw new LoricaError("FLEET_REFUSED", "the overseer named a constitution by something that is not a hash");
}

/** A string that changes whenever any of these files changes. */
export function fileChangeStamp(...paths: string[]): string {
  const stats = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  return stats.map((stat) => stat && `${stat.ino} ${stat.size} ${stat.ctimeMs}`).join();
}

export function readClocks(): ClockReading {
  return { wallMs: Date.now(), uptimeMs: uptime() * 1000 };
}

/** Whether the lease is still valid by both clocks. */
export function isLeaseValid({ asked, lastsMs }: StoredLease): boolean {
  const { wallMs, uptimeMs } = readClocks();
  return wallMs - asked.wallMs < lastsMs && uptimeMs >= asked.uptimeMs && uptimeMs - asked.uptimeMs < lastsMs;
}

/** Whether a key that this machine pinned signed the order. For a lease from Lorica 0.1, this is inferred. */
export function isPinnedIn({ pinned, unvouched, vouchedAtMs }: StoredLease, order: Order): boolean {
  if (pinned) return pinned.includes(slotOf(order));
  return vouchedAtMs?.[slotOf(order)] === order.statement.at_ms && !unvouched.includes(order.serial);
}

export function readLease(home: string): StoredLease | undefined {
  return readStored<StoredLease>(fleetPath(home, "lease.json"), FORMAT);
}

export function writeLease(home: string, lease: StoredLease): void {
  write(fleetPath(home, "lease.json"), lease);
}

export function readSyncState(home: string): SyncProcessState | undefined {
  return readStored<SyncProcessState>(fleetPath(home, "liaison.json"), FORMAT);
}

export function writeSyncState(home: string, state: SyncProcessState): void {
  write(fleetPath(home, "liaison.json"), state);
}

/**
 * Why the overseer is not accepting an agent's records, or undefined if it is. Until it does, they stay on
 * this machine.
 */
export function readUnsentReason(home: string, agent: string): string | undefined {
  return isJoined(home) ? readStored<{ reason: string }>(unsentPath(home, agent), FORMAT)?.reason : undefined;
}

export function writeUnsentReason(home: string, agent: string, reason: string | undefined): void {
  if (reason === undefined) rmSync(unsentPath(home, agent), { force: true });
  else write(unsentPath(home, agent), { reason });
}

function unsentPath(home: string, agent: string): string {
  return fleetPath(home, "unsent", `${agent}.json`);
}

function write(path: string, content: object): void {
  writeDurably(path, JSON.stringify({ version: FORMAT.version, ...content }));
}
