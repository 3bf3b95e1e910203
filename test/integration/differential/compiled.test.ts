import { testJobs } from "./harness.js";
import { COMPILED_JOBS } from "./jobs/compiled.js";

testJobs(COMPILED_JOBS);
