// Limits that bound the time and memory which compiling an untrusted schema can take.
import { ROOT_LOCATION, SchemaError, type SchemaLocation } from "./errors.js";

export const SCHEMA_TEXT_LENGTH_MAX = 4_000_000;
export const SCHEMA_VALUES_MAX = 200_000;
export const NESTING_MAX = 256;
export const PATTERN_CHARACTERS_MAX = 10_000;
export const PATTERN_STATES_MAX = 50_000;
export const ALTERNATIVES_MAX = 2000;
/** Limits the size of the shortest value that a schema, or any part of it, admits. */
const VALUE_BYTES_MAX = 100_000;
/** Limits the `contains` keywords, and the negations that have the same effect, on one array or object. */
export const EXISTENTIALS_MAX = 6;
const STEPS_MAX = 30_000_000;

/**
 * Limits the work of one compilation. It counts steps, not time, so that every machine refuses the same
 * schemas.
 */
export class WorkBudget {
  /** The keyword that is being compiled. Errors are reported at this location. */
  location: SchemaLocation = ROOT_LOCATION;
  #left = STEPS_MAX;

  /**
   * Counts `steps`, and throws once the budget is used up. A step costs about as much as a few array reads.
   */
  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw this.exceeded(`takes more than ${STEPS_MAX} steps to compile`);
  }

  exceeded(problem: string): SchemaError {
    return new SchemaError("too-large", this.location, problem);
  }
}

export function checkValueBytes(bytes: number, location: SchemaLocation): void {
  if (bytes > VALUE_BYTES_MAX)
    throw new SchemaError("too-large", location, `admits no value of at most ${VALUE_BYTES_MAX} bytes`);
}
