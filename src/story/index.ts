export { type Description, describe, findingText, outcomeVerb } from "./describe.js";
export { type Governance, governanceOf, howToAllow, policyName } from "./grants.js";
export {
  attempt,
  commandLine,
  duration,
  ending,
  failedAttempt,
  losses,
  quarantined,
  refusal,
  shortId,
  shortPath,
  some,
  usage,
  whyStopped,
} from "./phrases.js";
export { type Remedy, remedyForCall, remedyForEvent } from "./remedies.js";
