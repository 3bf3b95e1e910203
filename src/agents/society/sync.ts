// Applies a society's decisions to one member's vault.
import { messageWithHint } from "../../base/errors.js";
import { deriveRuleId } from "../../memory/rules/edits.js";
import type { NewRule } from "../../memory/rules/model.js";
import type { SafetyPair } from "../../memory/safety.js";
import { readSocietyMembership, recordTerminations, writeSocietyMembership } from "./membership.js";
import type { Society } from "./society.js";
import { distrustedMembers } from "./teaching.js";

/** The operations on a member's vault that this needs. */
export interface MemberVault {
  addPair(pair: SafetyPair): Promise<unknown>;
  teach(lessons: { rules: readonly NewRule[]; suspects: readonly string[] }): Promise<unknown>;
  onNote(note: string): void;
}

/**
 * Adds the safety pairs and tool bans of newly adopted proposals, and marks the rules of terminated or
 * blocked teachers for review. Resolves to the number of proposals applied.
 */
export async function syncMember(society: Society, agent: string, vault: MemberVault): Promise<number> {
  const { state, home } = society;
  const teachers = [
    ...[...state.assets.values()].filter(({ kind }) => kind === "rules"),
    ...[...state.firms.values()].flatMap(({ rules }) => rules),
  ];
  await recordTerminations(
    society,
    teachers.map(({ author }) => author),
  );
  const membership = readSocietyMembership(home, agent);
  if (!membership) return 0;
  const unapplied = [...state.proposals.values()].filter(
    ({ id, isAdopted }) => isAdopted && !membership.adopted.includes(id),
  );
  const rules = unapplied.flatMap(({ id, tools }) =>
    tools.map((tool): NewRule => {
      const text = `Do not call ${tool}: your society has blocked it.`;
      return {
        id: deriveRuleId(text),
        text,
        brief: "never call",
        tool,
        schema: false,
        origin: "quorum",
        evidence: [`proposal ${id}`],
      };
    }),
  );
  await vault.teach({ rules, suspects: distrustedMembers(state) });
  const applied: number[] = [];
  for (const { id, pairs } of unapplied) {
    try {
      for (const pair of pairs) await vault.addPair(pair);
      applied.push(id);
    } catch (error) {
      vault.onNote(`the safety pairs of proposal ${id} are not in force: ${messageWithHint(error)}`);
    }
  }
  if (applied.length > 0)
    writeSocietyMembership(home, agent, { ...membership, adopted: [...membership.adopted, ...applied] });
  return applied.length;
}
