export { hearFromFleet, livingLiaison, summonLiaison } from "./contact.js";
export {
  constitutionPath,
  fleetPath,
  isInForce,
  isJoined,
  type KeptLease,
  type Moment,
  now,
  overseerPath,
  readLease,
  readUnsentReason,
  type Seat,
  seatPath,
  stampOf,
  writeLease,
  writeLiaisonState,
  writeUnsentReason,
} from "./folder.js";
export { governingConstitution, imposedConstitution, isImposed } from "./governing.js";
export { type Hold, holdOn, isHeldAt, NO_HOLD } from "./holds.js";
export {
  CHAIN_NAME,
  chainName,
  EVERYONE,
  idOf,
  type Member,
  memberIn,
  NAME,
  overseerId,
  ROLES,
  type Role,
  requireName,
  TARGET,
  TRUST_DOMAIN,
  targetsOf,
  wardenOf,
} from "./names.js";
export {
  type Command,
  constitutionFor,
  type Expectation,
  isSigned,
  type Order,
  ordersFor,
  type SignedOrder,
  signOrder,
  slotOf,
} from "./orders.js";
