export { type Own, ownOf } from "./own.js";
export {
  attempt,
  duration,
  ending,
  losses,
  quarantined,
  refusal,
  shortId,
  shortPath,
  some,
  usage,
} from "./phrases.js";
export { type Remedy, remedyForCall, remedyForEvent } from "./remedies.js";
export { type Telling, tellRecord } from "./telling.js";
