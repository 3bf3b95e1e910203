import { defineConfig } from "vitest/config";
import { SLOW_FILES } from "./test/support/slow-files.js";
import { SlowestFirst } from "./test/support/slowest-first.js";

const slow = SLOW_FILES.map((name) => `test/${name}.test.ts`);

export default defineConfig({
  test: {
    globalSetup: ["test/support/compile.ts"],
    maxWorkers: 3, // Keeps two cores busy while one test waits.
    sequence: { sequencer: SlowestFirst },
    projects: [
      {
        test: {
          name: "default",
          include: ["test/**/*.test.ts"],
          exclude: ["test/integration/**", ...slow],
          testTimeout: 60_000,
        },
      },
      { test: { name: "slow", include: slow, testTimeout: 60_000 } },
      {
        test: {
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          testTimeout: 300_000,
          hookTimeout: 120_000,
        },
      },
    ],
  },
});
