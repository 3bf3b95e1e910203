// The source of time for code that waits or measures. Tests pass in a clock that they advance by hand.
import { setTimeout as sleep } from "node:timers/promises";

/** Stops a timer. Calling it again, or after the timer has fired, does nothing. */
export type CancelTimer = () => void;

export interface Clock {
  /** Wall-clock time in milliseconds since the Unix epoch. It jumps when the system's clock is set. */
  now(): number;
  /** Milliseconds since an arbitrary start. It never goes back, so use it to measure durations. */
  monotonic(): number;
  /** Calls `callback` once, after `ms`. */
  after(ms: number, callback: () => void): CancelTimer;
  /** Calls `callback` every `ms`. */
  every(ms: number, callback: () => void): CancelTimer;
  /** Resolves after `ms`. Rejects if `signal` aborts first. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

/** Real time. Its timers keep the process alive. */
export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
  every(ms, callback) {
    const timer = setInterval(callback, ms);
    return () => clearInterval(timer);
  },
  sleep: (ms, signal) => sleep(ms, undefined, { signal }),
};
