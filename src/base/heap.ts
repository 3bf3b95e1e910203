let isOwnProcess = false;
let collect: (() => void) | undefined;
let kept: Promise<void> | undefined;

/** For the command to call. V8's settings hold for a whole process, so as a library Lorica leaves them alone. */
export function takeChargeOfHeap(): void {
  isOwnProcess = true;
}

/** Under a flood of short-lived objects V8 would grow its heap several times over, to no gain. Call it once one has begun. */
export async function keepHeapSmall(): Promise<void> {
  if (!isOwnProcess) return;
  kept ??= Promise.all([import("node:v8"), import("node:vm")]).then(([v8, vm]) => {
    v8.setFlagsFromString("--semi-space-growth-factor=1");
    v8.setFlagsFromString("--heap-growing-percent=30");
    // V8 works out a new bound only after a full collection, and its first bound is high.
    v8.setFlagsFromString("--expose-gc");
    collect = vm.runInNewContext("gc");
    collect?.();
    v8.setFlagsFromString("--no-expose-gc");
  });
  await kept;
}

/** After a flood, clears what it left, so that the next large job reuses that room. */
export function makeRoomInHeap(): void {
  collect?.();
}
