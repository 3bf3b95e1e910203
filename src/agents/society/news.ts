import { messageWithHint } from "../../base/errors.js";
import { ruleIdOf } from "../../memory/rules/admission.js";
import type { NewRule } from "../../memory/rules/model.js";
import type { SafetyPair } from "../../memory/safety.js";
import { suspectsIn } from "./academy.js";
import { noteTerminations, readMembership, writeMembership } from "./membership.js";
import type { Society } from "./society.js";

/** A member's vault. */
export interface Listener {
  addPair(pair: SafetyPair): Promise<unknown>;
  teach(lessons: { rules: readonly NewRule[]; suspects: readonly string[] }): Promise<unknown>;
  onNote(note: string): void;
}

/** Brings a member what a quorum has adopted since it last heard, and word of terminated teachers. Resolves to how many proposals. */
export async function hearNews(society: Society, agent: string, listener: Listener): Promise<number> {
  const { state, home } = society;
  const teachers = [
    ...[...state.assets.values()].filter(({ kind }) => kind === "rules"),
    ...[...state.firms.values()].flatMap(({ rules }) => rules),
  ];
  await noteTerminations(
    society,
    teachers.map(({ author }) => author),
  );
  const membership = readMembership(home, agent);
  if (!membership) return 0;
  const news = [...state.proposals.values()].filter(
    ({ id, isAdopted }) => isAdopted && !membership.adopted.includes(id),
  );
  const rules = news.flatMap(({ id, tools }) =>
    tools.map((tool): NewRule => {
      const text = `Do not call ${tool}: your society has blocked it.`;
      return {
        id: ruleIdOf(text),
        text,
        brief: "never call",
        tool,
        schema: false,
        origin: "quorum",
        evidence: [`proposal ${id}`],
      };
    }),
  );
  await listener.teach({ rules, suspects: suspectsIn(state) });
  const heard: number[] = [];
  for (const { id, pairs } of news) {
    try {
      for (const pair of pairs) await listener.addPair(pair);
      heard.push(id);
    } catch (error) {
      listener.onNote(`the safety pairs of proposal ${id} are not in force: ${messageWithHint(error)}`);
    }
  }
  if (heard.length > 0)
    writeMembership(home, agent, { ...membership, adopted: [...membership.adopted, ...heard] });
  return heard.length;
}
