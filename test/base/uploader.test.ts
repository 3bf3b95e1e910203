import { expect, test } from "vitest";
import { SerialQueue } from "../../src/base/serial-queue.js";
import { drainQueue, isLeaseExpired, type UploadOutcome } from "../../src/base/uploader.js";

async function stepsFor(outcomes: UploadOutcome[]): Promise<string[]> {
  const steps: string[] = [];
  await drainQueue({
    attemptMs: 1000,
    renewLease: async () => steps.push("renew") > 0 && outcomes.length > 0,
    releaseLease: async () => steps.push("release"),
    attempt: async () => {
      steps.push("attempt");
      return outcomes.shift() as UploadOutcome;
    },
  });
  return steps;
}

test("an uploader renews its lease before each attempt, and stops when the queue is empty", async () => {
  expect(await stepsFor(["done", "done"])).toEqual(["renew", "attempt", "renew", "attempt", "renew"]);
});

test("an uploader that abandons its queue releases the lease", async () => {
  expect(await stepsFor(["abandoned", "done"])).toEqual(["renew", "attempt", "release"]);
});

test("a lease from before the clock was set back has expired", () => {
  const leftMs = [-1, 540_000, 86_400_000];
  expect(leftMs.map((ms) => isLeaseExpired(Date.now() + ms))).toEqual([true, false, true]);
});

test("a serial queue keeps its order, and goes on after a job fails", async () => {
  const [queue, order] = [new SerialQueue(), [] as string[]];
  const failing = queue.run(async () => {
    await new Promise(setImmediate);
    order.push("first");
    throw new Error("failed");
  });
  void queue.run(() => order.push("second"));
  await expect(failing).rejects.toThrow("failed");
  await queue.drained();
  expect(order).toEqual(["first", "second"]);
});
