import { testJobs } from "./harness.js";
import { GIT_JOBS } from "./jobs/git.js";

testJobs(GIT_JOBS);
