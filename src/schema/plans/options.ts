import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import type { SceneOptions } from "./types.js";

const NAMES_SHOWN_MAX = 40;

const names = z.array(z.string());
const side = z.union([z.string().transform((name) => [name]), names.min(1)]);
const limits = z.record(z.string(), z.union([z.number().positive(), z.literal(Number.POSITIVE_INFINITY)]));

// Unknown keys are rejected, because a misspelt limit would otherwise go unenforced.
const OPTIONS = z.strictObject({
  file: z.union([z.string(), z.instanceof(URL)]).optional(),
  xml: z.string().optional(),
  clearance: z.number().min(0).max(10).default(0),
  loads: limits.default({}),
  speeds: limits.default({}),
  settle: z.number().min(0.5).max(60).default(5),
  expected: z
    .strictObject({
      contacts: z
        .array(z.strictObject({ between: z.tuple([side, side]), force: z.number().positive().optional() }))
        .default([]),
      stops: names.default([]),
      saturation: names.default([]),
    })
    .prefault({}),
});

export type SceneSettings = z.output<typeof OPTIONS>;

export function parseSceneOptions(options: SceneOptions): SceneSettings {
  const parsed = OPTIONS.safeParse(options);
  if (!parsed.success) throw invalidScene(firstIssue(parsed.error, "options"));
  return parsed.data;
}

export function firstIssue({ issues: [issue] }: z.ZodError, subject: string): string {
  return `${[subject, ...(issue?.path ?? [])].join(".")}: ${issue?.message}`;
}

export function invalidScene(fault: string, hint?: string): LoricaError {
  return new LoricaError("SCENE_INVALID", `the scene cannot be used: ${fault}`, hint);
}

export function listNames(parts: readonly { readonly name: string }[]): string {
  const shown = parts.slice(0, NAMES_SHOWN_MAX).map(({ name }) => name);
  return shown.join(", ") + (parts.length > shown.length ? ", and more" : "") || "none";
}

/**
 * Returns the part with this name, or throws. `where` is the setting that gave the name, for the error
 * message.
 */
export function findNamed<Part extends { readonly name: string }>(
  parts: readonly Part[],
  name: string,
  where: string,
  fail: (fault: string, hint: string) => Error = invalidScene,
): Part {
  const part = parts.find((each) => each.name === name);
  if (!part) throw fail(`${where}: unknown name "${name}"`, `the scene has: ${listNames(parts)}`);
  return part;
}
