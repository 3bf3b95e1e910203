import { LoricaError } from "../../errors.js";
import type { Batch } from "./batch.js";

export function readPostgres(_url: string, _tenant: string | undefined): AsyncIterable<Batch> {
  throw new LoricaError("USAGE", "PostgreSQL cannot be read yet");
}
