import { testJobs } from "./harness.js";
import { PYTHON_JOBS } from "./jobs/python.js";

testJobs(PYTHON_JOBS);
