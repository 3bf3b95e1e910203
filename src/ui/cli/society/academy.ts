import { traceIn } from "../../../agents/loop/recollection.js";
import { firmsLessons, packBy, teach as publishLessons, study } from "../../../agents/society/academy.js";
import type { State } from "../../../agents/society/machine/state.js";
import { findMember } from "../../../agents/society/membership.js";
import { LoricaError } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { withMind } from "../agent/mind.js";
import { wholeNumberIn } from "../numbers.js";
import { acting, findAsset, report, type SocietyFlags } from "./open.js";

export function teach(flags: SocietyFlags & { royalty: string; traces: string }): Promise<void> {
  const [royalty, most] = [
    wholeNumberIn("--royalty", flags.royalty),
    wholeNumberIn("--traces", flags.traces),
  ];
  return acting(flags, async (opened, mentor) => {
    const teaching = await withMind(flags, async ({ rulebook, vault }) => {
      const traces: string[] = [];
      if (most > 0) for await (const memory of vault.list()) traces.push(...[traceIn(memory) ?? []].flat());
      return {
        rules: (await rulebook.read()).rules,
        traces: traces.slice(Math.max(0, traces.length - most)),
        royalty,
      };
    });
    const taught = await publishLessons(opened, mentor, teaching);
    report(flags, taught, `Published ${count(taught.lessons, "lesson")} as ${taught.asset}.`);
  });
}

export function learn(source: string | undefined, flags: SocietyFlags & { firm?: string }): Promise<void> {
  if ((source === undefined) === (flags.firm === undefined))
    throw new LoricaError("USAGE", "name a mentor or a rule pack, or give --firm");
  return acting(flags, (opened, student) =>
    withMind(flags, async (mind) => {
      const before = new Set((await mind.rulebook.read()).rules.map(({ id }) => id)); // Also unlocks the vault, before it pays.
      const rules = await (source === undefined
        ? firmsLessons(opened, student, flags.firm ?? "")
        : study(opened, student, packOf(opened.state, source)));
      const added = (await mind.teach({ rules })).rules.filter(({ id }) => !before.has(id));
      const suspect = added.filter(({ status }) => status === "suspect").length;
      report(
        flags,
        { trial: added.length - suspect, review: suspect },
        `${count(added.length - suspect, "new rule")} for a trial or a review, and ${suspect} for a review only.`,
        "  see  lorica agent rules",
      );
    }),
  );
}

function packOf(state: State, source: string): string {
  const mentor = findMember(state, source);
  const pack = mentor ? packBy(state, mentor.id) : findAsset(state, source);
  if (pack) return pack.asset;
  throw new LoricaError(
    "USAGE",
    `${source} has published no rules`,
    `lorica society teach --agent ${source}`,
  );
}
