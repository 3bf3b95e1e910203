import { expect, test } from "vitest";
import { readRealFile } from "../../src/base/files.js";
import { readSmallFile } from "../../src/sandbox/workspace/raw-paths.js";

// An agent can link a config to /proc/self/pagemap, which also reports no size, and would fill the warden's memory.
test("the warden reads no more of a file than the size that it reports", () => {
  expect(readSmallFile("/proc/self/status")).toBe("");
  expect(readRealFile(`/proc/${process.pid}/status`)).toHaveLength(0);
});
