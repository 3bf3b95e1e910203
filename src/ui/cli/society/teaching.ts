// `lorica society teach` and `lorica society learn`.
import { collectMaterial, learnFromOthers, publishLessons } from "../../../agents/society/teaching.js";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { withKnowledge } from "../agent/knowledge.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { printOutcome, type SocietyFlags, withSigner } from "./open.js";

export function teach(flags: SocietyFlags & { royalty: string; traces: string }): Promise<void> {
  const [royalty, tracesMax] = [
    parseWholeNumber("--royalty", flags.royalty),
    parseWholeNumber("--traces", flags.traces),
  ];
  return withSigner(flags, async (opened, mentor) => {
    const material = await withKnowledge(flags, (knowledge) => collectMaterial(knowledge, tracesMax));
    const taught = await publishLessons(opened, mentor, { ...material, royalty });
    printOutcome(flags, taught, `Published ${count(taught.lessons, "lesson")} as ${taught.asset}.`);
  });
}

export function learn(source: string | undefined, flags: SocietyFlags & { firm?: string }): Promise<void> {
  if ((source === undefined) === (flags.firm === undefined))
    throw new LoricaError("USAGE", "name a mentor or a rule pack, or give --firm");
  return withSigner(flags, (opened, student) =>
    withKnowledge(flags, async (knowledge) => {
      const { trial, review } = await learnFromOthers(
        opened,
        student,
        knowledge,
        source === undefined ? { firm: flags.firm ?? "" } : { mentorOrPack: source },
      );
      printOutcome(
        flags,
        { trial, review },
        `${count(trial, "new rule")} for a trial or a review, and ${review} for a review only.`,
        "  see  lorica agent rules",
      );
    }),
  );
}
