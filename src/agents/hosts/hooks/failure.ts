// Reading a hook's input, and failing closed. The relay uses this too, so it must import very little.
import { readSync } from "node:fs";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { hasTooManyJsonContainers } from "../../../base/streams.js";
import type { HookAnswer } from "../../../warden/hooks/model.js";

const INPUT_BYTES_MAX = 64 << 20;
const RETRY_AFTER_MS = 2;
/**
 * For these events there is no call to block, and exit code 2 would erase the user's prompt or keep the agent
 * from stopping.
 */
const HARMLESS_EVENT = /^(?:PostToolUse(?:Failure)?|UserPromptSubmit|Stop|SessionEnd)$/;

/**
 * The answer of a hook when Lorica has failed. It blocks the call, unless the event clearly has no call to
 * block.
 */
export function failedHook(input: Buffer | undefined, error: unknown): HookAnswer {
  const hint = error instanceof LoricaError && error.hint ? ` (${error.hint.replaceAll("\n", "; ")})` : "";
  const blocks = !HARMLESS_EVENT.test(eventIn(input));
  const what = blocks ? "Lorica blocked this call, since it could not judge it" : "Lorica's hook failed";
  return { code: blocks ? 2 : 1, stdout: "", stderr: `${what}: ${errorMessage(error)}${hint}\n` };
}

function eventIn(input: Buffer = Buffer.alloc(0)): string {
  try {
    return hasTooManyJsonContainers(input)
      ? ""
      : String(JSON.parse(new TextDecoder().decode(input)).hook_event_name);
  } catch {
    return "";
  }
}

/**
 * Reads standard input without Node's streams, which take as long to load as all the rest of a hook takes to
 * run.
 */
export function readHookInput(): Buffer {
  const chunks: Buffer[] = [];
  for (let bytes = 0; bytes <= INPUT_BYTES_MAX; ) {
    const chunk = Buffer.allocUnsafe(1 << 16);
    try {
      const length = readSync(0, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      bytes += length;
    } catch (error) {
      // This is how Windows reports the end of a pipe.
      if (errorCode(error) === "EOF") return Buffer.concat(chunks);
      if (errorCode(error) !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_AFTER_MS);
    }
  }
  throw new Error(`a hook's input holds at most ${INPUT_BYTES_MAX >> 20} MiB`);
}
