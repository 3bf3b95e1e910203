export { type Governance, governanceOf, howToAllow, policyName } from "./grants.js";
export { type Own, ownOf } from "./own.js";
export {
  attempt,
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
export { type Telling, tellRecord } from "./telling.js";
