import { describe } from "vitest";
import { testJobs } from "./harness.js";
import { BROWSER_JOBS, EVERYDAY_JOBS } from "./jobs/everyday.js";

testJobs(EVERYDAY_JOBS);
describe("differs by design", () => testJobs(BROWSER_JOBS));
