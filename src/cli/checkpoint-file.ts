import { readFileSync, statSync } from "node:fs";
import { errorMessage, LoricaError } from "../errors.js";
import { type Checkpoint, NOTE_CHARACTERS_MAX, parseCheckpoint } from "../proof/index.js";

export function readCheckpoint(path: string): Checkpoint {
  try {
    if (statSync(path).size > NOTE_CHARACTERS_MAX) throw new Error("it is too large to be a checkpoint");
    return parseCheckpoint(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    const hint = cause instanceof LoricaError ? cause.hint : undefined;
    throw new LoricaError("CHECKPOINT_INVALID", `cannot read ${path}: ${errorMessage(cause)}`, hint, {
      cause,
    });
  }
}
