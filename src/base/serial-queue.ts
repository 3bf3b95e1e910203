/** Runs asynchronous jobs one at a time, in the order in which they were added. */
export class SerialQueue {
  #last: Promise<void> = Promise.resolve();

  /** Runs `job` after all earlier jobs have finished. If it fails, only its own promise rejects. */
  run<Result>(job: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#last.then(() => job());
    this.#last = result.then(ignore, ignore);
    return result;
  }

  /** Resolves once every job added so far has finished. It never rejects. */
  drained(): Promise<void> {
    return this.#last;
  }
}

function ignore(): void {}
