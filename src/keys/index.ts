export {
  didKey,
  ensureIdentity,
  type Identity,
  identityPath,
  readIdentity,
  type SigningKey,
} from "./identity.js";
export { parsePublicKey, readKeyring, readPublicKey } from "./trust.js";
