export { ChainVerifier, type Progress, type Verdict } from "./chain.js";
export { RECORD_CHARACTERS_MAX, splitChainFile } from "./chain-file.js";
export {
  type Checkpoint,
  checkpointFlaw,
  type KeyPairing,
  NOTE_CHARACTERS_MAX,
  parseCheckpoint,
  verifierKey,
  writeCheckpoint,
} from "./checkpoint.js";
export { cosignedAt, parseWitnessKey, type Witness, witnessKey, writeCosignature } from "./cosignature.js";
export { columnOf, parseEntry, type RawEntry } from "./entry.js";
export { type Examined, examine, examineParsed, keyPrefix, type Level, type Suspects } from "./examine.js";
export { type Fault, type Flaw, flawIf, newFlaw } from "./faults.js";
export {
  consistencyProof,
  inclusionProof,
  isConsistent,
  leafHash,
  MerkleFrontier,
  nodeHash,
  rootFromProof,
  type Subtree,
  splitPoint,
} from "./merkle.js";
export type { OperatorActs } from "./operators.js";
export { isHex, ML_DSA_KEY_BYTES, ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";
export { RangeVerifier } from "./range.js";
export { type ReceiptVerdict, verifyReceipt } from "./receipt.js";
export {
  headerText,
  type RangeProof,
  REPORT,
  REPORT_RECORDS_MAX,
  type ReportHeader,
  type Selection,
  sideOf,
} from "./report-header.js";
export { type OpenedReport, openReport } from "./report-opening.js";
export type { Trust, TrustedKey } from "./signers.js";
export {
  type Announcement,
  type Inheritance,
  isAnnouncement,
  type KeyStatement,
  Succession,
  statementText,
} from "./succession.js";
