import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { PROJECT, type Result } from "../support/world.js";

export const FAULTS = join(PROJECT, "build/test-faults.so");
export const SEED = Number(process.env.LORICA_FAULT_SEED ?? 1);
export const TAKES_ALL = process.env.LORICA_FAULTS === "all";
const SAMPLED = Number(process.env.LORICA_FAULTS) || undefined;
export const timeoutOf = (ms: number) => ({ timeout: process.env.LORICA_FAULTS ? 0 : ms });

/** A seeded few, or all of them in a campaign. `name` gives each caller a draw of its own. */
export function sampleOf<Item>(items: Item[], usual: number, name: string): Item[] {
  if (TAKES_ALL) return items;
  const count = Math.min(items.length, SAMPLED ?? usual);
  const seed = Buffer.from(name).reduce((sum, byte) => (sum * 31 + byte) | 0, SEED);
  const choices = fc.subarray(items, { minLength: count, maxLength: count });
  return fc.sample(choices, { seed, numRuns: 1, unbiased: true }).flat();
}

export function filesUnder(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();
}

export const INTERNALS =
  /^\s+at |panicked|SQLITE_|Sqlite|disk image|file is not a database|malformed database|disk I\/O|Unexpected (token|end)|in JSON at|malformed JSON|Cannot (read|destructure)|is not (iterable|a function)|^lorica: E[A-Z]+:/m;

/** The command ended by itself, and showed nothing of Node's or SQLite's insides. */
export function expectPlainWords({ code, stdout, stderr }: Result, what: string): void {
  expect.soft([0, 1, 2, 125], `${what}: ${stderr}`).toContain(code);
  expect.soft(stdout + stderr, what).not.toMatch(INTERNALS);
}

/** An error that names a file under `folder` or a record, with the next step on a line below. */
export function expectGuidance({ stderr }: Result, folder: string, what: string): void {
  if (!/^lorica: record \d+/m.test(stderr)) expect.soft(stderr, what).toContain(folder);
  expect.soft(stderr, what).toMatch(/^lorica: .*\n {2}\S/m);
}
