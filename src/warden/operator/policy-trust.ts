// Records in an agent's chain that the operator trusted a constitution, or stopped trusting it.
import type { Constitution } from "../../policy/constitution/model.js";
import { storePolicy } from "../../policy/constitution/store.js";
import { withAgent } from "./open-agent.js";

/** Also stores the constitution under its hash, so that `lorica policy show HASH` can print it later. */
export async function recordPolicyTrusted(
  agent: string | undefined,
  path: string,
  constitution: Constitution,
): Promise<void> {
  await withAgent(agent, ({ home, ledger, operator }) => {
    const policy = storePolicy(home, constitution);
    return ledger.append(
      operator.record({ act: "trust", path, policy }, `trusted ${path} as policy ${policy.slice(0, 8)}`, {
        kind: "operator",
        policy,
      }),
    );
  });
}

export async function recordPolicyForgotten(agent: string | undefined, path: string): Promise<void> {
  await withAgent(agent, ({ ledger, operator }) =>
    ledger.append(operator.record({ act: "forget-policy", path }, `stopped trusting ${path}`)),
  );
}
