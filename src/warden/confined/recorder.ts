import type { CancelTimer, Clock } from "../../base/clock.js";
import type { RunEvent, UntimedRunEvent } from "../../record/activity.js";
import type { RunCloseFields } from "../../record/events.js";
import type { Change } from "../../sandbox/workspace/changes.js";
import type { RunWriter } from "../session/run-writer.js";

const SEAL_AFTER_MS = 500; // Events must be durable within a second, and this leaves half of that for the commit.
const SEAL_WATCHED_AFTER_MS = 100;
const BATCH_CHARACTERS_MAX = 48 << 10;

/**
 * Collects a sandbox's events and seals them in batches. It never drops one: when it falls behind, its caller
 * must wait.
 */
export class Recorder {
  #batch: RunEvent[] = [];
  #characters = 0;
  #previous = "";
  #fullBatches = 0;
  #cancelTimer: CancelTimer | undefined;
  #backpressure: Promise<void> = Promise.resolve();
  #sealed: Promise<void> = Promise.resolve();

  /** `onFailure` is called as soon as a batch cannot be sealed, and `onUnsealed` gets its events. A later `flush` rejects with the error. */
  constructor(
    private readonly run: Pick<RunWriter, "seal" | "elapsedMs">,
    private readonly clock: Clock,
    private readonly onFailure: () => void,
    private readonly onUnsealed: (events: readonly RunEvent[]) => void = () => {},
  ) {}

  get isBehind(): boolean {
    return this.#fullBatches > 0;
  }

  /**
   * Stays pending while a full batch is being sealed. Wait for it before letting the agent cause more events.
   */
  waitForCapacity(): Promise<void> {
    return this.#backpressure;
  }

  /**
   * Adds an event, or counts it if it repeats the last. With `isWatched`, repeats are listed singly and
   * sealed sooner.
   */
  add(event: UntimedRunEvent, isWatched: boolean): void {
    const text = JSON.stringify(event);
    const last = this.#batch.at(-1);
    if (last && !isWatched && text === this.#previous) {
      this.#batch[this.#batch.length - 1] = { ...last, times: (last.times ?? 1) + 1 };
      return;
    }
    this.#previous = text;
    // `at` must rise strictly, because a batch is split into several records and readers sort by it.
    this.#batch.push({
      ...event,
      at: Math.max(Math.round(this.run.elapsedMs * 1000), Math.round((last?.at ?? 0) * 1000) + 1) / 1000,
    });
    this.#characters += text.length;
    if (this.#characters >= BATCH_CHARACTERS_MAX) {
      this.#fullBatches++;
      this.#backpressure = this.flush()
        .finally(() => this.#fullBatches--)
        .catch(this.onFailure);
    } else
      this.#cancelTimer ??= this.clock.after(isWatched ? SEAL_WATCHED_AFTER_MS : SEAL_AFTER_MS, () =>
        this.flush().catch(this.onFailure),
      );
  }

  /** Resolves once every event added so far is durable. */
  flush(): Promise<void> {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    const time = new Date(this.clock.now());
    // Each record has a single source. Refusals get their own records so that they can be found by status.
    const parts = (["kernel", "proxy"] as const).flatMap((source) =>
      [false, true].map((refused) => {
        const events = this.#batch.filter(
          (event) => "host" in event === (source === "proxy") && !!event.refused === refused,
        );
        if (events.length === 0) return undefined;
        const summary = `${refused ? "refused" : "attempted"}: ${countByKind(events)}`;
        const sealed = this.run.seal(
          { kind: "run/activity", events },
          { source, status: refused ? "blocked" : "success", summary, time },
        );
        sealed.catch(() => this.onUnsealed(events));
        return sealed;
      }),
    );
    this.#batch = [];
    this.#characters = 0;
    this.#sealed = Promise.all([this.#sealed, ...parts]).then(() => {});
    return this.#sealed;
  }

  /** Seals every changed file. Returns the counts, which leave out the files in `.git` folders. */
  async sealChanges(
    changes: Iterable<Change>,
    onChange: (change: Change) => void,
  ): Promise<RunCloseFields["changed"]> {
    const counts = { added: 0, modified: 0, removed: 0 };
    let batch: Change[] = [];
    let characters = 0;
    const sealBatch = async (): Promise<void> => {
      const summary = `files changed: ${batch.length}`;
      await this.run.seal(
        { kind: "run/changes", changes: batch },
        { source: "kernel", status: "success", summary },
      );
      batch = [];
      characters = 0;
    };
    for (const change of changes) {
      if (!isGitInternal(change.path)) counts[change.how]++;
      onChange(change);
      batch.push(change);
      characters += change.path.length + 30;
      if (characters >= BATCH_CHARACTERS_MAX) await sealBatch();
    }
    if (batch.length > 0) await sealBatch();
    return counts;
  }
}

/** True for a path inside a `.git` folder. */
export function isGitInternal(path: string): boolean {
  return path.includes("/.git/");
}

function countByKind(events: readonly RunEvent[]): string {
  const counts = new Map<string, number>();
  for (const { op, times = 1 } of events) counts.set(op, (counts.get(op) ?? 0) + times);
  return Array.from(counts, ([op, count]) => `${count} ${op}`).join(", ");
}
