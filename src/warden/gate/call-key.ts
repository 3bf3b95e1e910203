import { stringifyExact, withSortedKeys } from "../../base/exact-json.js";
import { normalizeNumbers } from "../../base/exact-number.js";

/** The same text for the same call, in whatever order its members come. A stated reason is no part of a call. */
export function callKey(tool: string, { _reason, ...args }: Record<string, unknown>): string {
  return stringifyExact([tool, normalizeNumbers(args)], withSortedKeys);
}
