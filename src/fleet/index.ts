export { answerFromAfar, lookInto, waitingCalls } from "./approvals.js";
export { type Challenge, challengeOf, digestOfKeys, NO_CONSTITUTION } from "./attestation.js";
export { errorIn, OverseerChannel, resultOf } from "./client.js";
export { join, renew } from "./enrolment.js";
export { changeIn, firstLeaseKey, type SignedKeyChange, signKeyChange } from "./key-changes.js";
export { type Lease, openLease, type SignedLease, signLeases } from "./lease.js";
export { Link } from "./link.js";
export { waitForLock } from "./lock.js";
export { type Demands, type FleetKeys, pinnedKeys } from "./membership.js";
export * from "./reports.js";
export { allAt, chainPath, give, holdsInForce, type Line, patiently } from "./steering.js";
export {
  fingerprintOf,
  hasHybridExchange,
  lifeOf,
  newKey,
  readSvid,
  SVID_FILES,
  type Svid,
  spiffeIdOf,
  svidStamp,
  tlsOptions,
} from "./svid.js";
export { parseToken, writeToken } from "./token.js";
