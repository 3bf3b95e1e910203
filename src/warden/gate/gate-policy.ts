// Combines the constitution's tool policy with the containment level. It does no I/O.

import { withRoundedFloats } from "../../base/exact-number.js";
import type { LocatePath } from "../../base/paths.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import { CedarRules } from "../../policy/tools/cedar.js";
import {
  compileToolPolicy,
  type DecideCall,
  type PolicyCall,
  READ_ONLY_TOOLS,
  type RunFacts,
  readsArguments,
  type Verdict,
} from "../../policy/tools/verdict.js";
import { LEVEL_NAMES } from "../../record/events.js";
import type { Proposal } from "./proposal.js";

export type DecideProposal = (proposal: Proposal, facts: RunFacts) => Verdict;

/**
 * Compiles the function that decides a proposal. The level can only make the verdict stricter: at L2 a tool
 * that may change things needs approval, and from L3 every call is denied. Throws if a rule or schema is
 * malformed.
 */
export function compileGatePolicy(
  { tools, servers }: Constitution,
  agent: string,
  workspace: string,
  locate?: LocatePath,
): DecideProposal {
  const decideInFull = compileToolPolicy(tools, Object.keys(servers));
  let decideEarly: DecideCall | undefined;
  const decide = (call: PolicyCall & Pick<Proposal, "awaitsEffects">, facts: RunFacts): Verdict => {
    if (!call.awaitsEffects || tools.rules.length === 0) return decideInFull(call, facts);
    decideEarly ??= compileToolPolicy(
      { ...tools, rules: new CedarRules(tools.rules).withoutEffects() },
      Object.keys(servers),
    );
    return decideEarly(call, facts);
  };
  const readOnly = [...tools.readOnly, ...READ_ONLY_TOOLS];
  const hasRules = readsArguments(tools);

  /**
   * Decides the call with its exact numbers, and again with them rounded to doubles, and returns the stricter
   * verdict. Most tools read 22.00000000000000000001 as 22, so extra digits must not get a call past a rule.
   */
  function decideExactAndRounded(proposal: Proposal, facts: RunFacts): Verdict {
    const call = {
      ...proposal,
      agent,
      workspace,
      locate,
      effects: proposal.effects && { ...proposal.effects },
    };
    const exact = decide(call, facts);
    if (exact.decision === "deny" || !(hasRules || call.check)) return exact;
    const args = withRoundedFloats(call.arguments);
    if (args === call.arguments) return exact;
    const rounded = decide({ ...call, arguments: args }, facts);
    if (rounded.decision === "allow" || rounded.decision === exact.decision) return exact;
    return { ...rounded, reason: `with its numbers rounded to doubles, ${rounded.reason}` };
  }

  return (proposal, facts) => {
    const { level } = facts;
    const rule = `L${level} ${LEVEL_NAMES[level]}`;
    if (level >= 3) {
      const advice = "nothing, until an operator releases this agent; stop, and do not retry";
      return { decision: "deny", rule, reason: "this agent is contained", advice };
    }
    if (proposal.verdict) return proposal.verdict;
    const verdict = decideExactAndRounded(proposal, facts);
    const isReadOnly = proposal.isReadOnly || matchesAny(readOnly, proposal.tool);
    const needsApproval = level === 2 && verdict.decision === "allow" && !isReadOnly;
    return needsApproval
      ? { decision: "ask", rule, reason: "at this level, a tool that may change things needs approval" }
      : verdict;
  };
}
