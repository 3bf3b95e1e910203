import { isContainer } from "../../base/exact-json.js";
import type { Outcome, Permit } from "./proposal.js";

/** Says why a model should not read a text, if it should not. It never rejects. */
export type Screen = (text: () => string) => Promise<string | undefined>;

/** Seals the outcome, with the result as it was. Resolves to what the agent gets in its place, if it is withheld. */
export async function finishScreened(
  permit: Permit,
  outcome: Outcome,
  screen: Screen,
): Promise<string | undefined> {
  const cause = await screen(() => textsIn(outcome.result).join("\n"));
  await permit.finish(cause ? { ...outcome, withheld: true } : outcome);
  return cause && `The call was carried out, but Lorica withheld its result: ${cause}.`;
}

/** Names too, since a model reads them. The bytes of pictures and sounds are not screened. */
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
