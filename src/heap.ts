let kept: Promise<void> | undefined;

/**
 * Under a flood of short-lived objects V8 would grow its heap several times over, to no gain.
 * This holds for the whole process, which under `lorica/agent` is the caller's: call it only once a flood has begun.
 */
export function keepHeapSmall(): Promise<void> {
  kept ??= Promise.all([import("node:v8"), import("node:vm")]).then(([v8, vm]) => {
    v8.setFlagsFromString("--semi-space-growth-factor=1");
    v8.setFlagsFromString("--heap-growing-percent=30");
    // V8 works out a new bound only after a full collection, and its first bound is high.
    v8.setFlagsFromString("--expose-gc");
    vm.runInNewContext("gc()");
    v8.setFlagsFromString("--no-expose-gc");
  });
  return kept;
}
