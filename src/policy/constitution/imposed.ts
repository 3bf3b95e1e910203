import { deepFreeze } from "./amend.js";
import { type Constitution, invalid, located, type PolicyFlags, type Source } from "./model.js";
import { parseSettings } from "./parse.js";
import { applyFlags, applySetting, flagNames, newDraft } from "./settings.js";
import { completeWardenPolicy } from "./warden-settings.js";

/** A constitution that is one text for many workspaces, so its relative paths start at `cwd`. No flag can widen it. */
export function imposedConstitution(
  source: Source,
  cwd: string,
  { denyPath, ...flags }: PolicyFlags,
): Constitution {
  const widening = flagNames(flags);
  if (widening.length > 0)
    throw invalid(
      `the fleet's constitution governs this agent, so ${widening.join(" and ")} cannot apply`,
      "`lorica policy show` prints it; an operator changes it with: lorica fleet constitution FILE",
    );
  const constitution = { ...newDraft(), sources: [source] };
  for (const setting of parseSettings(source, { mayQuote: true })) {
    located(`${source.path}:${setting.line}`, () => {
      if (setting.key === "include")
        throw invalid("a fleet's constitution is one file", "copy what it includes into it");
      applySetting(constitution, setting, cwd);
    });
  }
  located(source.path, () => completeWardenPolicy(constitution));
  applyFlags(constitution, { denyPath }, cwd);
  return deepFreeze(constitution);
}
