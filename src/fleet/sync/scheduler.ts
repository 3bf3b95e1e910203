import { statSync } from "node:fs";
import { errorCode } from "../../base/errors.js";
import { agentFolder, knownAgents } from "../../base/home.js";
import { ledgerPath } from "../../ledger/store.js";
import { runningAgents } from "../../sandbox/workspace/run-markers.js";
import type { FleetLink } from "../member/link.js";
import { AgentSync } from "./agent-sync.js";

const CONCURRENT_AGENTS = 4;
/**
 * How long to keep syncing an agent after a write. A commit becomes visible shortly after it, and more
 * usually follow.
 */
const ACTIVE_FOR_MS = 3000;
const COSIGN_EVERY_MS = 5 * 60_000;
const INVALIDATE_EVERY_MS = 10 * 60_000;
const RETRY_AFTER_MS = 30_000;
/**
 * Refusals that are temporary. The sync process stays alive to send the records once the overseer accepts
 * them again.
 */
const TEMPORARY_REFUSALS = ["RATE_LIMITED", "QUOTA_REACHED"];

/** What the scheduler tracks for one agent. Times are from `performance.now()`. */
interface AgentSchedule {
  readonly agentSync: AgentSync;
  /** Changes whenever the agent's ledger is written, or the agent starts or stops running. */
  written: string;
  writtenAt: number;
  cosignedAt: number;
  invalidatedAt: number;
  isPending: boolean;
  failedAt: number;
}

/** Decides when each of this machine's agents is synced, and when its chain is cosigned. */
export class SyncScheduler {
  /** When an agent last ran or wrote a record, or an upload last failed for a temporary reason. */
  busyAt = performance.now();
  readonly #schedules = new Map<string, AgentSchedule>();

  constructor(
    private readonly link: FleetLink,
    private readonly onError: (agent: string, error: unknown) => void,
  ) {}

  /**
   * Makes the next pass sync every agent. Call it after an order, which may have changed any agent's level.
   */
  markAllPending(): void {
    for (const schedule of this.#schedules.values()) schedule.isPending = true;
  }

  /**
   * Makes the next pass ask the overseer again what it has. It may have lost data, or rotated the key that
   * decrypts it.
   */
  invalidateAll(): void {
    for (const schedule of this.#schedules.values()) schedule.invalidatedAt = Number.NEGATIVE_INFINITY;
  }

  /**
   * Makes one pass over the agents. Rejects if no overseer can be reached; any other error affects only its
   * own agent.
   */
  async syncDueAgents(): Promise<void> {
    const running = runningAgents(this.link.home);
    const agents = knownAgents(this.link.home).values();
    const syncEach = async (): Promise<void> => {
      for (const agent of agents) await this.#syncIfDue(this.#scheduleFor(agent), running.has(agent));
    };
    const failed = (await Promise.allSettled(Array.from({ length: CONCURRENT_AGENTS }, syncEach))).find(
      (result) => result.status === "rejected",
    );
    if (!failed) return;
    for (const { agentSync } of this.#schedules.values()) agentSync.invalidate();
    this.markAllPending();
    throw failed.reason;
  }

  async close(): Promise<void> {
    for (const { agentSync } of this.#schedules.values()) await agentSync.close();
  }

  async #syncIfDue(schedule: AgentSchedule, isRunning: boolean): Promise<void> {
    const { agentSync } = schedule;
    const now = performance.now();
    const written = `${isRunning} ${ledgerStamp(ledgerPath(agentFolder(this.link.home, agentSync.agent)))}`;
    if (written !== schedule.written) Object.assign(schedule, { written, writtenAt: now });
    if (now - schedule.invalidatedAt > INVALIDATE_EVERY_MS) {
      agentSync.invalidate();
      Object.assign(schedule, { invalidatedAt: now, isPending: true });
    }
    const isActive = now - schedule.writtenAt < ACTIVE_FOR_MS;
    const isIdle = !isActive && !isRunning;
    if (!isIdle) this.busyAt = now;
    if ((!isActive && !schedule.isPending) || now - schedule.failedAt < RETRY_AFTER_MS) return;

    const shouldCosign = isIdle || now - schedule.cosignedAt > COSIGN_EVERY_MS;
    schedule.isPending = true;
    try {
      await agentSync.update(shouldCosign);
      if (shouldCosign) schedule.cosignedAt = now;
      // Once the agent is idle, one more pass has the end of its chain cosigned.
      schedule.isPending = isActive;
    } catch (error) {
      if (errorCode(error) === "FLEET_UNREACHABLE") {
        this.busyAt = now;
        throw error;
      }
      if (TEMPORARY_REFUSALS.includes(errorCode(error) ?? "")) this.busyAt = now;
      schedule.failedAt = now;
      this.onError(agentSync.agent, error);
    } finally {
      if (isIdle) await agentSync.close();
    }
  }

  #scheduleFor(agent: string): AgentSchedule {
    const now = performance.now();
    const schedule = this.#schedules.get(agent) ?? {
      agentSync: new AgentSync(this.link, agent),
      written: "",
      writtenAt: now,
      cosignedAt: now,
      invalidatedAt: now,
      isPending: true,
      failedAt: Number.NEGATIVE_INFINITY,
    };
    this.#schedules.set(agent, schedule);
    return schedule;
  }
}

/**
 * A value that changes with each commit, but not when a ledger is only opened or closed, which leaves an
 * empty WAL or none.
 */
function ledgerStamp(ledger: string): string {
  const files = [ledger, `${ledger}-wal`].map((path) => statSync(path, { throwIfNoEntry: false }));
  return files.map((file) => (file?.size ? `${file.size} ${file.mtimeMs}` : "")).join();
}
