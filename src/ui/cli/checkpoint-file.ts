import { errorMessage, LoricaError } from "../../base/errors.js";
import { readText } from "../../base/text.js";
import { type Checkpoint, NOTE_CHARACTERS_MAX, parseCheckpoint } from "../../record/proof/checkpoint.js";

export async function readCheckpoints(paths: readonly string[] = []): Promise<Checkpoint[]> {
  const checkpoints: Checkpoint[] = [];
  for (const path of paths) checkpoints.push(checkpointIn(await readText(path, NOTE_CHARACTERS_MAX), path));
  return checkpoints;
}

function checkpointIn(text: string, path: string): Checkpoint {
  try {
    return parseCheckpoint(text);
  } catch (cause) {
    const hint = cause instanceof LoricaError ? cause.hint : undefined;
    throw new LoricaError("CHECKPOINT_INVALID", `cannot read ${path}: ${errorMessage(cause)}`, hint, {
      cause,
    });
  }
}
