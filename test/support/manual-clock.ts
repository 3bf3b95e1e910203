import { setImmediate as nextTurn } from "node:timers/promises";
import type { CancelTimer, Clock } from "../../src/base/clock.js";

/** Enough turns of the event loop for what a timer starts, such as a few commits, to finish. */
const TURNS_PER_TIMER = 10;

interface Timer {
  dueMs: number;
  readonly repeatMs?: number;
  readonly callback: () => void;
}

/** A clock that stands still until the test advances it. Its wall-clock time starts at the real time. */
export class ManualClock implements Clock {
  readonly #startMs = Date.now();
  readonly #timers = new Set<Timer>();
  #elapsedMs = 0;

  get pendingTimers(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#startMs + this.#elapsedMs;
  }

  monotonic(): number {
    return this.#elapsedMs;
  }

  after(ms: number, callback: () => void): CancelTimer {
    return this.#add({ dueMs: this.#elapsedMs + ms, callback });
  }

  every(ms: number, callback: () => void): CancelTimer {
    return this.#add({ dueMs: this.#elapsedMs + ms, repeatMs: ms, callback });
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const cancel = this.after(ms, resolve);
      signal?.addEventListener("abort", () => {
        cancel();
        reject(signal.reason);
      });
    });
  }

  /** Fires each timer that falls due, in order. Pending I/O, such as a file event, is handled before each one. */
  async advance(ms: number): Promise<void> {
    const endMs = this.#elapsedMs + ms;
    for (;;) {
      for (let turn = 0; turn < TURNS_PER_TIMER; turn++) await nextTurn();
      const [timer] = [...this.#timers].sort((a, b) => a.dueMs - b.dueMs);
      if (!timer || timer.dueMs > endMs) break;
      this.#elapsedMs = timer.dueMs;
      if (timer.repeatMs) timer.dueMs += timer.repeatMs;
      else this.#timers.delete(timer);
      timer.callback();
    }
    this.#elapsedMs = endMs;
  }

  #add(timer: Timer): CancelTimer {
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }
}
