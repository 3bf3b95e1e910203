import { fstatSync } from "node:fs";
import { count } from "../../base/words.js";
import { drawProgress } from "./output.js";

const FIRST_AFTER_MS = 300;
const REDRAW_EVERY_MS = 100;
const WIDTH = 24;

export type OnProgress = (records: number, share?: number) => void;

/**
 * Runs `work` with a progress bar on stderr, if that is a terminal and the work takes long enough to want one.
 * Work that cannot count as it goes says what it is `doing`, which is shown at once.
 */
export async function withProgress<T>(
  wanted: boolean,
  work: (onProgress: OnProgress) => Promise<T>,
  doing?: string,
): Promise<T> {
  if (!wanted || !process.stderr.isTTY) return work(() => {});
  let nextAt = performance.now() + FIRST_AFTER_MS;
  if (doing) drawProgress(`${doing}...`);
  try {
    return await work((records, share) => {
      if (performance.now() < nextAt) return;
      nextAt = performance.now() + REDRAW_EVERY_MS;
      const done = Math.min(Math.max(share ?? 0, 0), 1);
      const bar = `[${"#".repeat(done * WIDTH).padEnd(WIDTH, "-")}] ${Math.floor(done * 100)}% `;
      drawProgress(`${share === undefined ? "" : bar}${count(records, "record")}`);
    });
  } finally {
    drawProgress("");
  }
}

/** Results on the terminal are their own progress, and a pipe may end in a pager, which a bar would spoil. */
export function goesToFile(out = "-"): boolean {
  return out !== "-" || !(process.stdout.isTTY || fstatSync(1).isFIFO());
}

/** The same items, each counted as a record. */
export async function* counted<Item>(
  items: AsyncIterable<Item>,
  onProgress: OnProgress,
): AsyncIterable<Item> {
  let records = 0;
  for await (const item of items) {
    onProgress(++records);
    yield item;
  }
}
