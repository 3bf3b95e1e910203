import { type MessagePort, workerData } from "node:worker_threads";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";

const { port, answered, practiceKey } = workerData as {
  port: MessagePort;
  answered: Int32Array;
  practiceKey: Uint8Array;
};

// The first signature runs in V8's interpreter, and takes ten times as long as the next.
ml_dsa65.sign(new Uint8Array(), practiceKey);

port.on("message", ({ message, secretKey }: Record<"message" | "secretKey", Uint8Array>) => {
  port.postMessage(ml_dsa65.sign(message, secretKey));
  Atomics.store(answered, 0, 1);
  Atomics.notify(answered, 0);
});
