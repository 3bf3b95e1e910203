export { KEY_FILE } from "./envelope.js";
export { hasSeal, isSealed, removeSeal, requireOwnSeal, setSealing } from "./home-seal.js";
export { conformIdentity, Identity, identityPath, readPublicEpochs } from "./identity.js";
export {
  conformOperator,
  localOperatorKeys,
  OperatorKey,
  operatorPath,
  operatorPublicKey,
  parseOperatorKey,
} from "./operator.js";
export { PRIMITIVES } from "./primitives.js";
export { conformSecretFile, isSealedFile, readSecretFile, writeSecretFile } from "./secret-file.js";
export { generateKey, privateKeyOf, publicKeyOfSeed, SigningKey, type StoredKey } from "./signing-key.js";
export { parsePublicKey, readKeyring, readPublicKey, readReferenceKeys } from "./trust.js";
export { readWallet, type Wallet } from "./wallet.js";
