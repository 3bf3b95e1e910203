import { LoricaError } from "../../base/errors.js";

export function unreadable(name: string, reason: string): LoricaError {
  return new LoricaError("MEMORY_UNREADABLE", `cannot read ${name}: ${reason}`, "nothing was changed");
}
