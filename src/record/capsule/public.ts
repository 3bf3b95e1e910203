export { canonicalize } from "./canonical.js";
export { type Capsule, contentOf, type SealedCapsule } from "./model.js";
export { parseJson } from "./parse.js";
export { type CapsuleUri, parseCapsuleUri, resolveFragment } from "./uri.js";
export { findViolation, type Violation } from "./validate.js";
