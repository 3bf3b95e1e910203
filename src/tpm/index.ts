export { isTpmDevice } from "./address.js";
export { describeTpm, quote } from "./attestation.js";
export { withTpmLock } from "./lock.js";
export { type Measurement, measureCode } from "./measurement.js";
export { type Quote, quoteFlaw } from "./quote.js";
export { type SealedSecret, sealSecret, unsealSecret } from "./sealing.js";
export { tpmState } from "./state.js";
