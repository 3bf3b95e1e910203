// All that `lorica hook` does inside a sandbox: it forwards the event to the warden, and exits with the
// answer. It loads almost nothing, because a host starts it twice for each tool call.
import { writeSync } from "node:fs";
import { connect } from "node:net";
import { isInSandbox } from "../../../base/paths.js";
import { ENDPOINT_PORT, HOOK_ADDRESS } from "../../../warden/client/protocol.js";
import type { HookAnswer } from "../../../warden/hooks/model.js";
import { failedHook, readHookInput } from "./failure.js";

/**
 * Starts relaying and returns true. Outside a sandbox it returns false, and the full command must handle the
 * event.
 */
export function relayHook(host: string): boolean {
  if (!isInSandbox()) return false;
  let input: Buffer | undefined;
  process.on("uncaughtException", (error) => answer(failedHook(input, error)));
  input = readHookInput();
  const chunks: Buffer[] = [];
  const warden = connect({ host: HOOK_ADDRESS, port: ENDPOINT_PORT, noDelay: true });
  warden.write(Buffer.concat([Buffer.from(`${host} ${input.length}\n`), input]));
  warden
    .on("data", (chunk) => chunks.push(chunk))
    .on("end", () => {
      const reply = JSON.parse(Buffer.concat(chunks).toString() || '{"error":"the warden hung up"}');
      answer("error" in reply ? failedHook(input, reply.error) : reply);
    });
  return true;
}

function answer({ code, stdout, stderr }: HookAnswer): never {
  try {
    if (stdout) writeSync(1, stdout);
    if (stderr) writeSync(2, stderr);
  } finally {
    process.exit(code);
  }
}
