import { statSync } from "node:fs";
import { errorCode } from "../../base/errors.js";
import { agentFolder, knownAgents } from "../../base/home.js";
import { ledgerPath } from "../../ledger/store.js";
import { runningAgents } from "../../sandbox/workspace/run-marks.js";
import type { Link } from "../member/link.js";
import { Correspondent } from "./correspondent.js";

const AT_ONCE = 4;
/** A commit shows a little after its file was written, and the next is likely to follow. */
const LIVELY_FOR_MS = 3000;
const COSIGN_EVERY_MS = 5 * 60_000;
const DOUBT_EVERY_MS = 10 * 60_000;
const RETRY_AFTER_MS = 30_000;
/** The liaison stays to send the records once the overseer takes them again. */
const PASSING_REFUSALS = ["RATE_LIMITED", "QUOTA_REACHED"];

interface Stop {
  readonly correspondent: Correspondent;
  written: string;
  writtenAt: number;
  cosignedAt: number;
  doubtedAt: number;
  isOwed: boolean;
  failedAt: number;
}

/** Visits the agents of this machine that have something to send. */
export class Rounds {
  /** When an agent last ran or wrote, or something was last owed. */
  busyAt = performance.now();
  readonly #stops = new Map<string, Stop>();

  constructor(
    private readonly link: Link,
    private readonly onTrouble: (agent: string, error: unknown) => void,
  ) {}

  /** An order may have changed any agent's level. */
  visitAll(): void {
    for (const stop of this.#stops.values()) stop.isOwed = true;
  }

  /** The overseer may have lost what it was sent, or be unable to read it, so each agent's next visit asks again. */
  doubtAll(): void {
    for (const stop of this.#stops.values()) stop.doubtedAt = Number.NEGATIVE_INFINITY;
  }

  /** Rejects if no overseer can be reached. One agent's trouble holds up no other. */
  async make(): Promise<void> {
    const running = runningAgents(this.link.home);
    const agents = knownAgents(this.link.home).values();
    const visitEach = async (): Promise<void> => {
      for (const agent of agents) await this.#visit(this.#stopOf(agent), running.has(agent));
    };
    const failed = (await Promise.allSettled(Array.from({ length: AT_ONCE }, visitEach))).find(
      (result) => result.status === "rejected",
    );
    if (!failed) return;
    for (const { correspondent } of this.#stops.values()) correspondent.doubt();
    this.visitAll();
    throw failed.reason;
  }

  async close(): Promise<void> {
    for (const { correspondent } of this.#stops.values()) await correspondent.rest();
  }

  async #visit(stop: Stop, isRunning: boolean): Promise<void> {
    const { correspondent } = stop;
    const now = performance.now();
    const written = `${isRunning} ${writtenIn(ledgerPath(agentFolder(this.link.home, correspondent.agent)))}`;
    if (written !== stop.written) Object.assign(stop, { written, writtenAt: now });
    if (now - stop.doubtedAt > DOUBT_EVERY_MS) {
      correspondent.doubt();
      Object.assign(stop, { doubtedAt: now, isOwed: true });
    }
    const isLively = now - stop.writtenAt < LIVELY_FOR_MS;
    const isAtRest = !isLively && !isRunning;
    if (!isAtRest) this.busyAt = now;
    if ((!isLively && !stop.isOwed) || now - stop.failedAt < RETRY_AFTER_MS) return;

    const isToBeCosigned = isAtRest || now - stop.cosignedAt > COSIGN_EVERY_MS;
    stop.isOwed = true;
    try {
      await correspondent.update(isToBeCosigned);
      if (isToBeCosigned) stop.cosignedAt = now;
      stop.isOwed = isLively; // Once it falls quiet, one more visit has the end of its chain cosigned.
    } catch (error) {
      if (errorCode(error) === "FLEET_UNREACHABLE") {
        this.busyAt = now;
        throw error;
      }
      if (PASSING_REFUSALS.includes(errorCode(error) ?? "")) this.busyAt = now;
      stop.failedAt = now;
      this.onTrouble(correspondent.agent, error);
    } finally {
      if (isAtRest) await correspondent.rest();
    }
  }

  #stopOf(agent: string): Stop {
    const now = performance.now();
    const stop = this.#stops.get(agent) ?? {
      correspondent: new Correspondent(this.link, agent),
      written: "",
      writtenAt: now,
      cosignedAt: now,
      doubtedAt: now,
      isOwed: true,
      failedAt: Number.NEGATIVE_INFINITY,
    };
    this.#stops.set(agent, stop);
    return stop;
  }
}

/** Changes with each commit. Merely opening or closing a ledger leaves an empty log, or none. */
function writtenIn(ledger: string): string {
  const files = [ledger, `${ledger}-wal`].map((path) => statSync(path, { throwIfNoEntry: false }));
  return files.map((file) => (file?.size ? `${file.size} ${file.mtimeMs}` : "")).join();
}
