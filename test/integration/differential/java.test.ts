import { testJobs } from "./harness.js";
import { JAVA_JOBS } from "./jobs/java.js";

testJobs(JAVA_JOBS);
