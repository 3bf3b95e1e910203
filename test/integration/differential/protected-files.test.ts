import { describe } from "vitest";
import { testJobs } from "./harness.js";
import type { Tool } from "./job.js";
import { GUARANTEE_JOBS, PROTECTED_FILE_JOBS } from "./jobs/protected-files.js";

/** Stands in for Claude Code: it drops the options that the profile adds, and runs the job. */
const standIn: Tool = {
  files: { "~/.local/bin/agent": '#!/bin/sh\nwhile [ "$1" != bash ]; do shift; done\nexec "$@"\n' },
};

testJobs(PROTECTED_FILE_JOBS);

describe("under Claude Code's profile, which protects .claude", () =>
  testJobs(
    PROTECTED_FILE_JOBS.map((job) => ({ ...job, tools: [...(job.tools ?? []), standIn] })),
    { flags: ["--profile", "claude-code"], wrapper: ["agent"] },
  ));

describe("differs by design", () => testJobs(GUARANTEE_JOBS));
