import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { builtFile } from "../../base/installation.js";
import { type ExamineRequest, type ExamineResult, examineAll, ROLE } from "./examiner-thread.js";

const THREAD = builtFile("ledger/verify/examiner-thread.js");
const THREADS_MAX = 4; // A single thread reads the source, and cannot keep more than this busy.
const RECORDS_BEFORE_THREADS = 500; // Fewer records take less time than starting a thread.

interface Thread {
  readonly worker: Worker;
  readonly waiting: { resolve(findings: ExamineResult): void; reject(error: unknown): void }[];
  hasFailed?: true;
}

/** A pool of worker threads that checks records' hashes and signatures in parallel. */
export class ExaminerPool {
  readonly threadCount = Math.min(availableParallelism(), THREADS_MAX);
  #threads: Thread[] = [];
  #records = 0;

  /** A server passes 0 to always use threads, because its main thread must keep answering requests. */
  constructor(private readonly recordsBeforeThreads: number = RECORDS_BEFORE_THREADS) {}

  async examine(assignment: ExamineRequest): Promise<ExamineResult> {
    const isEarly = this.#records < this.recordsBeforeThreads;
    this.#records += assignment.entries.length;
    if (isEarly || (this.threadCount === 1 && this.recordsBeforeThreads > 0)) return examineAll(assignment);
    this.#threads = this.#threads.filter(({ hasFailed }) => !hasFailed);
    while (this.#threads.length < this.threadCount) this.#threads.push(startThread());
    const idlest = this.#threads.reduce((a, b) => (b.waiting.length < a.waiting.length ? b : a));
    idlest.worker.postMessage(assignment);
    return new Promise((resolve, reject) => idlest.waiting.push({ resolve, reject }));
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }
}

function startThread(): Thread {
  // With a limit below 2 GiB, V8 lets a heap at most double between collections, instead of growing fourfold.
  const resourceLimits = { maxYoungGenerationSizeMb: 6, maxOldGenerationSizeMb: 2000 };
  const thread: Thread = {
    worker: new Worker(THREAD, { workerData: ROLE, execArgv: [], resourceLimits }),
    waiting: [],
  };
  thread.worker.on("message", (findings) => thread.waiting.shift()?.resolve(findings));
  thread.worker.on("error", (error) => {
    thread.hasFailed = true;
    for (const { reject } of thread.waiting.splice(0)) reject(error);
  });
  return thread;
}
