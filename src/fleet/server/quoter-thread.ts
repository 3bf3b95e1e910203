// The entry point of the worker thread that gets one TPM quote for `Quoter`.
import { parentPort, workerData } from "node:worker_threads";
import { createQuote, describeTpm } from "../../ledger/tpm/attestation.js";
import { measureCode } from "../../ledger/tpm/measurement.js";

const { constitution, challenge } = workerData;
parentPort?.postMessage({
  key: describeTpm().key,
  quote: createQuote({ code: measureCode(), constitution }, Buffer.from(challenge, "hex")),
});
