import { testJobs } from "./harness.js";
import { EVERYDAY_JOBS } from "./jobs/everyday.js";

testJobs(EVERYDAY_JOBS);
