export { Identity, identityPath } from "./identity.js";
export { OperatorKey, operatorPublicKey } from "./operator.js";
export { PRIMITIVES } from "./primitives.js";
export { privateKeyOf, publicKeyOfSeed, type SigningKey } from "./signing-key.js";
export { parsePublicKey, readKeyring, readPublicKey, readReferenceKeys } from "./trust.js";
export { readWallet, type Wallet } from "./wallet.js";
