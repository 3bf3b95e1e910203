// What a machine keeps of its fleet. The liaison writes the lease and its own state here, and wardens read them.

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
  cure: "lorica fleet sync writes it anew",
} as const;

/** One home can be a warden's, and also an operator's or an auditor's. */
export type Seat = "warden" | "person";

/** A lease whose signatures held. */
export interface KeptLease {
  readonly warden: string;
  /** The overseer's first Ed25519 lease key, which names the fleet across rotations. */
  readonly grantor: string;
  /** Holds and constitutions. Each stays until a later order replaces it, whatever a lease leaves out. */
  readonly orders: readonly Order[];
  /** The serials of those that none of the operators named by `--signer` signed, if any are named. */
  readonly unvouched: readonly number[];
  /** The slots of those that a pinned key signed; an overseer could give two orders one serial. Lorica 0.1 did not write this. */
  readonly pinned?: readonly string[];
  /** By slot, the hash of the pinned constitution that an unpinned order replaced or withdrew. */
  readonly displaced?: Readonly<Record<string, string>>;
  /** With pinned operators, when they signed the newest order of each slot. */
  readonly vouchedAtMs?: Readonly<Record<string, number>>;
  readonly asked: Moment;
  readonly lastsMs: number;
}

/** By both clocks: one can be set back, and the other starts again at each boot. */
export interface Moment {
  readonly wallMs: number;
  readonly uptimeMs: number;
}

export interface LiaisonState {
  readonly pid: number;
  /** An overseer has given it the orders, and is still answering. */
  readonly isInTouch?: boolean;
  /** Why no overseer grants a lease. */
  readonly trouble?: string | undefined;
  readonly keyExchange?: string | undefined;
}

export function fleetPath(home: string, ...names: string[]): string {
  return join(home, "fleet", ...names);
}

export function seatPath(home: string, seat: Seat): string {
  return fleetPath(home, `${seat}.json`);
}

export function overseerPath(home: string): string {
  return join(home, "overseer.json");
}

export function isJoined(home: string, seat: Seat = "warden"): boolean {
  return existsSync(seatPath(home, seat));
}

export function constitutionPath(home: string, hash: string): string {
  if (/^[0-9a-f]{64}$/.test(hash)) return fleetPath(home, "constitutions", `${hash}.yaml`);
  throw new LoricaError("FLEET_REFUSED", "the overseer named a constitution by something that is no hash");
}

/** Changes when any of the files does. */
export function stampOf(...paths: string[]): string {
  const stats = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  return stats.map((stat) => stat && `${stat.ino} ${stat.size} ${stat.ctimeMs}`).join();
}

export function now(): Moment {
  return { wallMs: Date.now(), uptimeMs: uptime() * 1000 };
}

export function isInForce({ asked, lastsMs }: KeptLease): boolean {
  const { wallMs, uptimeMs } = now();
  return wallMs - asked.wallMs < lastsMs && uptimeMs >= asked.uptimeMs && uptimeMs - asked.uptimeMs < lastsMs;
}

export function isPinnedIn({ pinned, unvouched, vouchedAtMs }: KeptLease, order: Order): boolean {
  if (pinned) return pinned.includes(slotOf(order));
  return vouchedAtMs?.[slotOf(order)] === order.statement.at_ms && !unvouched.includes(order.serial);
}

export function readLease(home: string): KeptLease | undefined {
  return readStored<KeptLease>(fleetPath(home, "lease.json"), FORMAT);
}

export function writeLease(home: string, lease: KeptLease): void {
  write(fleetPath(home, "lease.json"), lease);
}

export function readLiaisonState(home: string): LiaisonState | undefined {
  return readStored<LiaisonState>(fleetPath(home, "liaison.json"), FORMAT);
}

export function writeLiaisonState(home: string, state: LiaisonState): void {
  write(fleetPath(home, "liaison.json"), state);
}

/** Why the overseer does not take an agent's records, if it does not. They stay on this machine meanwhile. */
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
