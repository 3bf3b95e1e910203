import { testJobs } from "./harness.js";
import { JAVASCRIPT_JOBS } from "./jobs/javascript.js";

testJobs(JAVASCRIPT_JOBS);
