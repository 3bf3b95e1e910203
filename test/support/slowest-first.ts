import { BaseSequencer, type TestSpecification } from "vitest/node";
import { SLOW_FILES } from "./slow-files.js";

/** Files that take far longer than their size suggests. */
const SLOWEST = [
  "integration/coding-agents",
  "integration/profiled-agents",
  "integration/agent",
  "differential/java",
  "differential/javascript",
  "differential/python",
  "differential/everyday",
  "differential/git",
  "integration/fleet-partitions",
  "integration/fleet",
  "integration/ordinary",
  "integration/memory",
  "integration/openclaw",
  "integration/litellm",
  "integration/replicas",
  ...SLOW_FILES,
];

function rank({ moduleId }: TestSpecification) {
  const index = SLOWEST.findIndex((name) => moduleId.endsWith(`/${name}.test.ts`));
  return index < 0 ? SLOWEST.length : index;
}

/** A fresh clone has no timings to go by, and a slow file that starts last leaves the other workers idle. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
