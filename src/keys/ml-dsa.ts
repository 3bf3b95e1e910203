import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import { noble } from "./primitives.js";

const THREAD = new URL("../../dist/keys/ml-dsa-thread.js", import.meta.url); // Also from the bundle.
const STANDBY_MS = 1000; // A job that takes longer will not notice a cold start, and may want the memory.
const ANSWER_MS_MAX = 500;

let standby: { port: MessagePort; answered: Int32Array } | undefined;

/** For a short job that ends in one ML-DSA signature: gets that ready on another core meanwhile. */
export function warmUpMlDsa(practiceKey: Uint8Array): void {
  const { port1, port2 } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(THREAD, {
    workerData: { port: port2, answered, practiceKey },
    transferList: [port2],
    execArgv: [],
    stdout: true,
    stderr: true,
  });
  const dismiss = (): void => {
    standby = undefined;
    void thread.terminate();
  };
  thread.on("error", dismiss).unref();
  setTimeout(dismiss, STANDBY_MS).unref();
  standby = { port: port1, answered };
}

export function signMlDsa(message: Uint8Array, secretKey: Uint8Array): Uint8Array {
  const thread = standby;
  standby = undefined;
  if (thread) {
    thread.port.postMessage({ message, secretKey });
    Atomics.wait(thread.answered, 0, 0, ANSWER_MS_MAX);
  }
  return (thread && receiveMessageOnPort(thread.port)?.message) ?? noble().ml_dsa65.sign(message, secretKey);
}
