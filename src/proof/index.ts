export {
  ChainVerifier,
  type Entry,
  type Fault,
  keyPrefix,
  type Level,
  type Primitives,
  type TrustedKey,
  type Verdict,
} from "./chain.js";
export { RECORD_CHARACTERS_MAX, readChainFile } from "./chain-file.js";
