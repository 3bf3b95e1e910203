export { canonicalize, isObject, type Json, type JsonObject, Verbatim } from "./canonical.js";
export { withDefaults } from "./defaults.js";
export { completeDraft } from "./draft.js";
export {
  type CapsuleDraft,
  type CapsuleType,
  canonicalTime,
  contentOf,
  HASH,
  SEAL_KEYS,
  type SealedCapsule,
} from "./model.js";
export { parseJson } from "./parse.js";
export { type CapsuleUri, parseCapsuleUri, resolveFragment } from "./uri.js";
export { findViolation, type Sha3, type Violation } from "./validate.js";
