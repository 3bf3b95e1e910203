import { CedarRules } from "./cedar.js";
import type { Constitution } from "./model.js";
import { type Call, compileToolPolicy, type Facts } from "./verdict.js";

const NO_FACTS: Facts = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };

/** Names the rule that denies every call of a tool, whatever its arguments, if there is one. */
export type StandingDenial = (tool: string) => string | undefined;

/** Asks the gate's own judge, so the two cannot come to differ. Throws if a rule is malformed. */
export function compileStandingDenial(
  { tools, servers }: Pick<Constitution, "tools" | "servers">,
  caller: Pick<Call, "agent" | "host">,
): StandingDenial {
  const names = Object.keys(servers);
  const rules = tools.rules.length > 0 ? new CedarRules(tools.rules).atBest() : [];
  const judge = compileToolPolicy({ ...tools, rules, schemas: {} }, names);
  return (tool) => {
    const server = ["lorica", ...names].find((name) => tool.startsWith(`${name}__`));
    const host = server ? undefined : caller.host;
    const verdict = judge(
      { agent: caller.agent, workspace: "/", tool, server, host, arguments: {} },
      NO_FACTS,
    );
    return verdict.decision === "deny" ? verdict.rule : undefined;
  };
}
