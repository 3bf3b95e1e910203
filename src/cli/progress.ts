import { count } from "../words.js";

const FIRST_AFTER_MS = 300;
const REDRAW_EVERY_MS = 100;
const WIDTH = 24;

/** Runs `work` with a progress bar on stderr, if that is a terminal and the work takes long enough to want one. */
export async function withProgress<T>(
  wanted: boolean,
  work: (onProgress: (records: number, share: number | undefined) => void) => Promise<T>,
): Promise<T> {
  let nextAt = wanted && process.stderr.isTTY ? performance.now() + FIRST_AFTER_MS : Number.POSITIVE_INFINITY;
  let drawn = false;
  try {
    return await work((records, share) => {
      if (performance.now() < nextAt) return;
      nextAt = performance.now() + REDRAW_EVERY_MS;
      drawn = true;
      const done = Math.min(Math.max(share ?? 0, 0), 1);
      const bar = `[${"#".repeat(done * WIDTH).padEnd(WIDTH, "-")}] ${Math.floor(done * 100)}% `;
      process.stderr.write(`\r\u001b[K${share === undefined ? "" : bar}${count(records, "record")}`);
    });
  } finally {
    if (drawn) process.stderr.write("\r\u001b[K");
  }
}
