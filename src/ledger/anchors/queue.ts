import { join } from "node:path";
import { errorMessage } from "../../base/errors.js";
import { agentFolder as folderOf } from "../../base/home.js";
import { builtFile } from "../../base/installation.js";
import { isLeaseExpired, startDetached } from "../../base/uploader.js";
import type { Json } from "../../record/capsule/canonical.js";
import type { Queries } from "../queries.js";
import { tryLock } from "../sqlite.js";
import { type Anchor, serviceName } from "./model.js";
import { readAnchorSettings } from "./settings.js";

const COURIER = builtFile("ledger/anchors/uploader-main.js");
const TIMER = builtFile("ledger/anchors/timer-main.js");
const DAY_MS = 24 * 3_600_000;
export const ANCHORED_CHECKPOINTS_MAX = 1000;

export type Anchored = { readonly note: string; readonly anchors: Json[] };

/** A service that owes an anchor. One of the newest checkpoint settles all that it missed. */
export interface Debt {
  readonly service: string;
  /** The least that the anchor must cover. */
  readonly size: number;
  readonly claimedUntilMs: number;
  readonly error: string | null;
}

/** A chain's anchors, and those that it still waits for. */
export class AnchorQueue {
  constructor(private readonly sql: Queries) {}

  debts(): Debt[] {
    const debt = "'service', service, 'size', size, 'claimedUntilMs', claimed_until_ms, 'error', error";
    return this.sql.value(`json_group_array(json_object(${debt}))`, "anchor_queue") ?? [];
  }

  enqueue(service: string, size: number): void {
    if ((this.latest(service)?.size ?? 0) >= size) return;
    const upsert = "ON CONFLICT DO UPDATE SET size = excluded.size";
    this.sql.run(`INSERT INTO anchor_queue VALUES (?, ?, 0, NULL) ${upsert}`, service, size);
  }

  /** Keeps other couriers away until then. */
  claim(service: string, untilMs: number): void {
    this.sql.run("UPDATE anchor_queue SET claimed_until_ms = ? WHERE service = ?", untilMs, service);
  }

  fail(service: string, error: string): void {
    this.sql.run("UPDATE anchor_queue SET error = ? WHERE service = ?", error.toWellFormed(), service);
  }

  settle(service: string, size: number, anchor: Anchor): void {
    const row = [service, size, Date.now(), JSON.stringify(anchor)];
    this.sql.run("INSERT INTO anchors VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", ...row);
    this.sql.run("DELETE FROM anchor_queue WHERE service = ? AND size <= ?", service, size);
  }

  drop(service: string): void {
    this.sql.run("DELETE FROM anchor_queue WHERE service = ?", service);
  }

  latest(service: string): { size: number; madeMs: number } | undefined {
    const from = "anchors WHERE service = ? ORDER BY size DESC LIMIT 1";
    return this.sql.value("json_object('size', size, 'madeMs', made_ms)", from, service);
  }

  /** Oldest first, from those over `size`. If there are too many, they are thinned evenly and the newest stays. */
  anchored(size: number = 0): Anchored[] {
    const ranked = `SELECT size, row_number() OVER (ORDER BY size DESC) - 1 AS age, count(*) OVER () AS total
      FROM anchors WHERE size > ? GROUP BY size`;
    const step = `(total + ${ANCHORED_CHECKPOINTS_MAX - 1}) / ${ANCHORED_CHECKPOINTS_MAX}`;
    const sizes = this.sql.value<number[]>(
      "json_group_array(size ORDER BY size)",
      `(${ranked}) WHERE age % (${step}) = 0`,
      size,
    );
    return (sizes ?? []).flatMap((each) => this.earliest(each - 1) ?? []);
  }

  /** The first anchored checkpoint of more than `size` records. */
  earliest(size: number): Anchored | undefined {
    return this.sql.value(
      "json_object('note', note, 'anchors', json_group_array(json(anchor)))",
      "anchors JOIN checkpoints USING (size) WHERE size = (SELECT min(size) FROM anchors WHERE size > ?) GROUP BY size",
      size,
    );
  }

  /** When the next daily anchor is due. Undefined if `size` records are all anchored or queued. */
  nextDueMs(agentFolder: string, size: number): number | undefined {
    const { every, services } = readAnchorSettings(agentFolder);
    const times = (every === "day" ? services.map(serviceName) : []).flatMap((name) => {
      const latest = this.latest(name);
      return (latest?.size ?? 0) >= size || this.#isQueued(name) ? [] : (latest?.madeMs ?? 0) + DAY_MS;
    });
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /**
   * Queues what the schedule asks for now, and returns whether it will ask for more later. Call it in the
   * transaction that made the checkpoint.
   */
  schedule(agentFolder: string, size: number): boolean {
    try {
      const { every, services } = readAnchorSettings(agentFolder);
      for (const name of services.map(serviceName)) {
        const sinceMs = Math.abs(Date.now() - (this.latest(name)?.madeMs ?? 0));
        if (every === "checkpoint" || (every === "day" && sinceMs >= DAY_MS && !this.#isQueued(name)))
          this.enqueue(name, size);
      }
      return this.nextDueMs(agentFolder, size) !== undefined;
    } catch (error) {
      process.emitWarning(`Lorica queued no anchor: ${errorMessage(error)}`);
      return false;
    }
  }

  #isQueued(name: string): boolean {
    return this.debts().some(({ service }) => service === name);
  }
}

/** The anchored checkpoints, and one more unless it is among them. */
export function withNewest(anchored: Anchored[], note: string | undefined): Anchored[] {
  const isMissing = note !== undefined && !anchored.some((each) => each.note === note);
  return isMissing ? [...anchored, { note, anchors: [] }] : anchored;
}

export function isUnclaimed({ claimedUntilMs }: Debt): boolean {
  return isLeaseExpired(claimedUntilMs);
}

/** Delivery has a process of its own, so that no writer waits for a service, even to exit. */
export function sendCourier(home: string, agent: string): void {
  startDetached(COURIER, [home, agent], { cwd: home }, "an anchor");
}

/** Returns what frees the lock, or undefined if a timer already waits for this agent's daily anchor. */
export function lockTimer(agentFolder: string): (() => void) | undefined {
  return tryLock(join(agentFolder, "anchor-timer.lock"));
}

export function startTimer(home: string, agent: string): void {
  const unlock = lockTimer(folderOf(home, agent));
  if (!unlock) return;
  unlock();
  startDetached(TIMER, [home, agent], { cwd: home }, "a daily anchor");
}
