// Opens an agent's ledger and side store for an operator's command, and finds its runs.
import { LoricaError } from "../../base/errors.js";
import {
  agentFolder,
  folderWithAgentAbove,
  knownAgents,
  resolveAgent,
  resolveHome,
} from "../../base/home.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerQuery } from "../../ledger/ledger.js";
import { readRunOpenings } from "../../ledger/runs.js";
import { SideStore } from "../../ledger/side-store.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, requireAs } from "../../record/decode.js";
import { listFirstFew } from "../../record/describe/phrases.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { Operator } from "../gate/operator.js";

/** An agent's chain and side store, open for one command. */
export interface OpenAgent {
  readonly home: string;
  readonly name: string;
  readonly ledger: AgentLedger;
  readonly texts: SideStore;
  readonly operator: Operator;
}

/** A ledger that reports how many records each forward read has passed. */
class ProgressLedger extends AgentLedger {
  constructor(
    options: { home: string; agent: string },
    private readonly onProgress: (records: number) => void,
  ) {
    super(options);
  }

  override async *read(query: LedgerQuery = {}): ReturnType<AgentLedger["read"]> {
    for await (const entry of super.read(query)) {
      if (!query.newestFirst) this.onProgress(entry.record.sequence + 1);
      yield entry;
    }
  }
}

/** Opens the named or the default agent, calls `use`, and closes it again. */
export async function withAgent<Result>(
  given: string | undefined,
  use: (agent: OpenAgent) => Promise<Result>,
  onProgress?: (records: number) => void,
): Promise<Result> {
  const agent = openAgentStores(resolveHome(), resolveAgent(given), onProgress);
  return use(agent).finally(agent.close);
}

export function openAgentStores(
  home: string,
  name: string,
  onProgress?: (records: number) => void,
): OpenAgent & { close(): Promise<void> } {
  const options = { home, agent: name };
  const ledger = onProgress ? new ProgressLedger(options, onProgress) : new AgentLedger(options);
  const texts = new SideStore(agentFolder(home, name));
  const close = (): Promise<void> => {
    texts.close();
    return ledger.close();
  };
  return { home, name, ledger, texts, operator: new Operator(home, name), close };
}

/**
 * Returns a hint that lists the other agents, for a user who may be in the wrong folder. Undefined if there
 * are none.
 */
export function describeOtherAgents(home: string, name: string): string | undefined {
  const others = knownAgents(home).filter((other) => other !== name);
  if (others.length === 0) return undefined;
  const above = folderWithAgentAbove(home);
  return `${above ? `each project's folder has its own agent: run this in ${above}, or ` : ""}--agent names another: ${listFirstFew(others)}`;
}

export function otherAgentsHint({ home, name }: OpenAgent): string {
  return describeOtherAgents(home, name) ?? "`lorica run -- COMMAND` creates the first records";
}

/**
 * Throws if the agent has no records. An order to a misnamed agent would seem to work while the real one kept
 * running.
 */
export async function requireRecords(agent: OpenAgent): Promise<void> {
  if (!(await agent.ledger.newest({})))
    throw new LoricaError("LEDGER_EMPTY", `agent ${agent.name} has no records`, otherAgentsHint(agent));
}

/**
 * Returns a run's opening record. `wanted` is the start of its id, or `last`, which skips the runs of a
 * task's checks.
 */
export async function findRun({ ledger }: OpenAgent, wanted: string): Promise<DecodedAs<"run/open">> {
  if (wanted === "last")
    for await (const opening of readRunOpenings(ledger)) if (!opening.checks) return opening;
  const matches: SealedCapsule[] = [];
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    if (wanted && record.id.startsWith(wanted.toLowerCase())) matches.push(record);
  }
  const [only, ...others] = matches;
  if (others.length > 0)
    throw new LoricaError(
      "RUN_AMBIGUOUS",
      `"${wanted}" could mean several runs`,
      `which one? ${listFirstFew(matches.map(({ id }) => id))}`,
    );
  if (only) return requireAs(only, "run/open");
  throw new LoricaError(
    "RUN_UNKNOWN",
    `this agent has no run "${wanted}"`,
    "`lorica log` lists its runs; --agent names another agent",
  );
}
