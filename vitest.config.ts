import { defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/slowest-first.js";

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
          exclude: ["test/integration/**"],
          testTimeout: 60_000,
        },
      },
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
