import { expect } from "vitest";
import type { Result } from "./world.js";

/** The flags that the closing summary suggests, exactly as they are printed. */
export function suggestedFlags({ stderr }: Result): string {
  const summary = stderr.slice(stderr.lastIndexOf("lorica: run"));
  const flags = summary.matchAll(/(?:with|try) (--allow-(?:host|read|write|create) .*?)\)?$/gm);
  return Array.from(flags, ([, text]) => text).join(" ");
}

/** Runs a job that the sandbox blocks, then again with the suggested flags. `run` must pass them to a shell. */
export async function expectSuggestionToWork(run: (flags: string) => Promise<Result>, flags = "") {
  const suggested = suggestedFlags(await run(flags));
  expect(suggested).not.toBe("");
  const result = await run(suggested);
  expect(result, `${suggested}\n${result.stderr}`).toMatchObject({ code: 0 });
  expect(result.stderr).not.toMatch(/^ {2}(?:refused|discarded) /m);
}
