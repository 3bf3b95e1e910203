import { fstatSync } from "node:fs";
import { count } from "../../../base/display.js";
import { drawProgress } from "./output.js";

const FIRST_AFTER_MS = 300;
const REDRAW_EVERY_MS = 100;
const WIDTH = 24;

export type OnProgress = (records: number, share?: number) => void;

/**
 * Runs `work` with a progress bar on stderr, if stderr is a terminal and the work takes long enough. Work
 * that cannot report its progress passes a `label` instead, which is shown immediately.
 */
export async function withProgress<T>(
  wanted: boolean,
  work: (onProgress: OnProgress) => Promise<T>,
  label?: string,
): Promise<T> {
  if (!wanted || !process.stderr.isTTY) return work(() => {});
  let nextAt = performance.now() + FIRST_AFTER_MS;
  if (label) drawProgress(`${label}...`);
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

/**
 * True if the output goes to a file, which is when a progress bar is useful. Output on the terminal shows its
 * own progress, and a pipe may lead to a pager whose display the bar would disturb.
 */
export function goesToFile(out = "-"): boolean {
  return out !== "-" || !(process.stdout.isTTY || fstatSync(1).isFIFO());
}

/** Yields the same items, and reports each as one record of progress. */
export async function* withRecordCount<Item>(
  items: AsyncIterable<Item>,
  onProgress: OnProgress,
): AsyncIterable<Item> {
  let records = 0;
  for await (const item of items) {
    onProgress(++records);
    yield item;
  }
}
