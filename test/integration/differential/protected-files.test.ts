import { describe } from "vitest";
import { testJobs } from "./harness.js";
import { GUARANTEE_JOBS, PROTECTED_FILE_JOBS } from "./jobs/protected-files.js";

testJobs(PROTECTED_FILE_JOBS);
describe("differs by design", () => testJobs(GUARANTEE_JOBS));
