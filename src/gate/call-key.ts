import { isSection } from "../constitution/index.js";

/** The same text for the same call, in whatever order its members come. A stated reason is no part of a call. */
export function callKey(tool: string, { _reason, ...args }: Record<string, unknown>): string {
  const sorted = (_: string, value: unknown): unknown =>
    isSection(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify([tool, args], sorted);
}
