import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { Operator } from "../gate/index.js";
import { agentFolder, knownAgents, resolveAgent, resolveHome } from "../home.js";
import { AgentLedger, SideStore } from "../ledger/index.js";
import { some } from "../story/index.js";
import { openings, RUN_DOMAIN } from "../warden/index.js";

/** An agent's chain and side store, open for one command. */
export interface OpenAgent {
  readonly home: string;
  readonly name: string;
  readonly ledger: AgentLedger;
  readonly texts: SideStore;
  readonly operator: Operator;
}

export async function withAgent<Result>(
  given: string | undefined,
  use: (agent: OpenAgent) => Promise<Result>,
): Promise<Result> {
  const agent = openAgent(resolveHome(), resolveAgent(given));
  return use(agent).finally(agent.close);
}

export function openAgent(home: string, name: string): OpenAgent & { close(): Promise<void> } {
  const ledger = new AgentLedger({ home, agent: name });
  const texts = new SideStore(agentFolder(home, name));
  const close = (): Promise<void> => {
    texts.close();
    return ledger.close();
  };
  return { home, name, ledger, texts, operator: new Operator(home, name), close };
}

export function otherAgentsHint({ home, name }: OpenAgent): string {
  const others = knownAgents(home).filter((other) => other !== name);
  return others.length > 0 ? `--agent names another: ${some(others)}` : "`lorica run -- COMMAND` makes some";
}

/** An order to an agent that does not exist would seem to have worked, while the real one ran on. */
export async function requireRecords(agent: OpenAgent): Promise<void> {
  if (!(await agent.ledger.newest({})))
    throw new LoricaError("LEDGER_EMPTY", `agent ${agent.name} has no records`, otherAgentsHint(agent));
}

/** The opening record of the run that `wanted` names: `last`, or the start of an id. */
export async function findRun({ ledger }: OpenAgent, wanted: string): Promise<SealedCapsule> {
  if (wanted === "last") for await (const record of openings(ledger)) return record;
  const matches: SealedCapsule[] = [];
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    if (wanted && record.id.startsWith(wanted.toLowerCase())) matches.push(record);
  }
  const [only, ...others] = matches;
  if (others.length > 0)
    throw new LoricaError(
      "RUN_AMBIGUOUS",
      `"${wanted}" could mean several runs`,
      `which one? ${some(matches.map(({ id }) => id))}`,
    );
  if (only) return only;
  throw new LoricaError(
    "RUN_UNKNOWN",
    `this agent has no run "${wanted}"`,
    "`lorica log` lists its runs; --agent names another agent",
  );
}
