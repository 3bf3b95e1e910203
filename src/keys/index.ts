export {
  didKey,
  ensureIdentity,
  type Identity,
  identityPath,
  readIdentity,
  type SigningKey,
} from "./identity.js";
