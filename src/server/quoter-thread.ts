import { parentPort, workerData } from "node:worker_threads";
import { describeTpm, measureCode, quote } from "../tpm/index.js";

const { constitution, challenge } = workerData;
parentPort?.postMessage({
  key: describeTpm().key,
  quote: quote({ code: measureCode(), constitution }, Buffer.from(challenge, "hex")),
});
