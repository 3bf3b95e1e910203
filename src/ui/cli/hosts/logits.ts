import { LoricaError } from "../../../base/errors.js";
import { serveLogits } from "../../../schema/processor/server.js";

export async function logits(): Promise<void> {
  if (process.stdin.isTTY)
    throw new LoricaError(
      "USAGE",
      "`lorica logits` speaks a binary protocol, and is not for a terminal",
      "use lorica.transformers from Python, which starts it",
    );
  await serveLogits(process.stdin, process.stdout);
}
