// Checks a tool's result before a model reads it.
import { isContainer } from "../../base/exact-json.js";
import type { GateOutcome, Permit } from "./proposal.js";

/**
 * Resolves to the reason why a model should not read the text, or to undefined if it may. It never rejects.
 */
export type ResultScreen = (text: () => string) => Promise<string | undefined>;

/**
 * Seals the outcome with the real result. If that is withheld, resolves to the notice that the agent gets
 * instead.
 */
export async function finishScreened(
  permit: Permit,
  outcome: GateOutcome,
  screen: ResultScreen,
): Promise<string | undefined> {
  const cause = await screen(() => textsIn(outcome.result).join("\n"));
  await permit.finish(cause ? { ...outcome, withheld: true } : outcome);
  return cause && `The call was carried out, but Lorica withheld its result: ${cause}.`;
}

/**
 * Returns every string in the value, including keys, which a model also reads. Skips base64 images and audio.
 */
function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (!isContainer(value)) return [];
  if (Array.isArray(value)) return value.flatMap(textsIn);
  const isMedia = "mimeType" in value && /^(?:image|audio)\//.test(String(value.mimeType));
  return Object.entries(value).flatMap(([name, member]) =>
    isMedia && typeof member === "string" && /^[A-Za-z0-9+/]{64,}=*$/.test(member)
      ? []
      : [name, ...textsIn(member)],
  );
}
