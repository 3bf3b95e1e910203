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

const UPLOADER_SCRIPT = builtFile("ledger/anchors/uploader-main.js");
const TIMER_SCRIPT = builtFile("ledger/anchors/timer-main.js");
const DAY_MS = 24 * 3_600_000;
export const ANCHORED_CHECKPOINTS_MAX = 1000;

/** A signed checkpoint note with its anchors. */
export type AnchoredCheckpoint = { readonly note: string; readonly anchors: Json[] };

/**
 * A queued request for an anchor. Each service has at most one, because anchoring the newest checkpoint
 * covers all earlier ones.
 */
export interface AnchorRequest {
  readonly service: string;
  /** The minimum number of records that the anchor must cover. */
  readonly size: number;
  readonly claimedUntilMs: number;
  readonly error: string | null;
}

/** The ledger's tables of completed anchors and queued requests. */
export class AnchorQueue {
  constructor(private readonly sql: Queries) {}

  requests(): AnchorRequest[] {
    const fields = "'service', service, 'size', size, 'claimedUntilMs', claimed_until_ms, 'error', error";
    return this.sql.value(`json_group_array(json_object(${fields}))`, "anchor_queue") ?? [];
  }

  enqueue(service: string, size: number): void {
    if ((this.latest(service)?.size ?? 0) >= size) return;
    const upsert = "ON CONFLICT DO UPDATE SET size = excluded.size";
    this.sql.run(`INSERT INTO anchor_queue VALUES (?, ?, 0, NULL) ${upsert}`, service, size);
  }

  /** Sets the lease that keeps other uploaders away from this request. A time of 0 releases it. */
  setLease(service: string, untilMs: number): void {
    this.sql.run("UPDATE anchor_queue SET claimed_until_ms = ? WHERE service = ?", untilMs, service);
  }

  fail(service: string, error: string): void {
    this.sql.run("UPDATE anchor_queue SET error = ? WHERE service = ?", error.toWellFormed(), service);
  }

  /** Stores an anchor, and removes the service's request if the anchor covers it. */
  complete(service: string, size: number, anchor: Anchor): void {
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

  /**
   * Returns the anchored checkpoints of more than `size` records, oldest first. If there are too many, it
   * returns an even sample that includes the newest.
   */
  anchored(size: number = 0): AnchoredCheckpoint[] {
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

  /** Returns the first anchored checkpoint of more than `size` records. */
  earliest(size: number): AnchoredCheckpoint | undefined {
    return this.sql.value(
      "json_object('note', note, 'anchors', json_group_array(json(anchor)))",
      "anchors JOIN checkpoints USING (size) WHERE size = (SELECT min(size) FROM anchors WHERE size > ?) GROUP BY size",
      size,
    );
  }

  /**
   * Returns when the next daily anchor is due, or undefined if the first `size` records are all anchored or
   * queued.
   */
  nextDueMs(agentFolder: string, size: number): number | undefined {
    const { every, services } = readAnchorSettings(agentFolder);
    const times = (every === "day" ? services.map(serviceName) : []).flatMap((name) => {
      const latest = this.latest(name);
      return (latest?.size ?? 0) >= size || this.#isQueued(name) ? [] : (latest?.madeMs ?? 0) + DAY_MS;
    });
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /**
   * Queues the anchors that the schedule calls for now, and returns true if a daily one will be due later.
   * Call it in the transaction that made the checkpoint.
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
    return this.requests().some(({ service }) => service === name);
  }
}

/** Appends the checkpoint `note` to the list, unless it is already there. */
export function withNewest(anchored: AnchoredCheckpoint[], note: string | undefined): AnchoredCheckpoint[] {
  const isMissing = note !== undefined && !anchored.some((each) => each.note === note);
  return isMissing ? [...anchored, { note, anchors: [] }] : anchored;
}

export function needsAnchorUploader({ claimedUntilMs }: AnchorRequest): boolean {
  return isLeaseExpired(claimedUntilMs);
}

/** Delivers queued anchors in a detached process, so that no writer has to wait for a service, even to exit. */
export function startAnchorUploader(home: string, agent: string): void {
  startDetached(UPLOADER_SCRIPT, [home, agent], { cwd: home }, "an anchor");
}

/**
 * Takes the lock of the agent's daily timer, and returns a function that releases it. Returns undefined if a
 * timer is running.
 */
export function lockAnchorTimer(agentFolder: string): (() => void) | undefined {
  return tryLock(join(agentFolder, "anchor-timer.lock"));
}

export function startAnchorTimer(home: string, agent: string): void {
  const unlock = lockAnchorTimer(folderOf(home, agent));
  if (!unlock) return;
  unlock();
  startDetached(TIMER_SCRIPT, [home, agent], { cwd: home }, "a daily anchor");
}
