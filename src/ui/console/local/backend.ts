import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { openAgentSociety } from "../../../agents/loop/credit-balance.js";
import { budgetOf } from "../../../agents/society/machine/firms.js";
import { balanceOf, memberName, memberStatus, STEWARD } from "../../../agents/society/machine/state.js";
import { shellWord } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { agentFolder, knownAgents } from "../../../base/home.js";
import { ledgerPath } from "../../../ledger/store.js";
import type { Level } from "../../../policy/containment/levels.js";
import { readFleetHold } from "../../../policy/orders/holds.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { describeUsageTotals } from "../../../record/describe/cost.js";
import { listFirstFew } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import { listDrafts } from "../../../warden/drafts/find.js";
import { type ApprovalChoice, answerCall } from "../../../warden/gate/approvals.js";
import { orderLevel } from "../../../warden/level/state.js";
import { readHeldCallDetails, requireFullyVisible } from "../../../warden/operator/held-call.js";
import { type OpenAgent, openAgentStores } from "../../../warden/operator/open-agent.js";
import { undoRun } from "../../../warden/operator/undo.js";
import {
  describeLiveRuns,
  largestBudgetShare,
  readOverview,
  readRunCommand,
} from "../../../warden/overview.js";
import type { AgentCard, ConsoleOverview, SocietyView, UndoView } from "../api-types.js";
import { type ChainView, type ConsoleBackend, SEQUENCES_MAX, toApproval } from "../backend.js";
import { toUndoView } from "../changes.js";
import { Checks } from "./checks.js";
import { DraftProcess } from "./draft-process.js";
import { AgentVault } from "./vault.js";

/** Shows and controls the agents in one `LORICA_HOME`. Their ledgers and vaults stay open until `close`. */
export class LocalBackend implements ConsoleBackend {
  readonly checks: Checks;
  readonly drafts = new DraftProcess();
  readonly #agents = new Map<string, ReturnType<typeof openAgentStores>>();
  readonly #vaults = new Map<string, AgentVault>();

  constructor(private readonly home: string) {
    this.checks = new Checks(home);
  }

  /**
   * Opens an agent that has a ledger. Any other name is refused, so a name from a URL cannot become a path.
   */
  agent(name: string): OpenAgent {
    if (!this.#agents.has(name) && !this.#names().includes(name))
      throw new LoricaError("NOT_FOUND", `there is no agent ${name}`);
    const agent = this.#agents.get(name) ?? openAgentStores(this.home, name);
    this.#agents.set(name, agent);
    return agent;
  }

  vault(name: string): AgentVault {
    const vault = this.#vaults.get(name) ?? new AgentVault(this.agent(name), this.chain(name));
    this.#vaults.set(name, vault);
    return vault;
  }

  async overview(): Promise<ConsoleOverview> {
    const agents: AgentCard[] = [];
    const approvals: ConsoleOverview["approvals"][number][] = [];
    for (const name of this.#names())
      agents.push(await this.#readStatus(name, approvals).catch((error) => unreadableAgentCard(name, error)));
    return {
      scope: "local",
      place: hostname(),
      canAct: true,
      agents,
      approvals,
      moreApprovals: 0,
      holds: [],
    };
  }

  chain(name: string): ChainView {
    const { ledger, texts } = this.agent(name);
    return {
      async records(query, limit) {
        const records: SealedCapsule[] = [];
        for await (const { record } of ledger.read({ ...query, limit })) records.push(record);
        return records;
      },
      sequences: async (query) =>
        (await ledger.sequences({ ...query, newestFirst: true, limit: SEQUENCES_MAX })).reverse(),
      text: (hash) => texts.text(hash),
    };
  }

  async answerCall(
    name: string,
    id: string,
    choice: ApprovalChoice,
    isUnseenAccepted: boolean,
  ): Promise<SealedCapsule> {
    const agent = this.agent(name);
    const held = (await describeLiveRuns(agent.ledger, this.home, name))
      .flatMap((run) => run.held)
      .find(({ record }) => record.id === id);
    if (!held)
      throw new LoricaError(
        "CALL_UNKNOWN",
        "that call is no longer waiting; it may have been answered, or it may have expired",
      );
    if (choice.act === "approve" && !isUnseenAccepted)
      requireFullyVisible(await readHeldCallDetails(agent, held));
    return answerCall(agent.ledger, agent.operator, held, choice);
  }

  async setLevel(name: string, level: Level, reason: string): Promise<string> {
    const { ledger, operator } = this.agent(name);
    await orderLevel(ledger, this.home, operator, level, reason);
    const hold = readFleetHold(this.home, name, false);
    if (hold.level <= level) return `${name} is at ${levelName(level)}.`;
    throw new LoricaError(
      "AGENT_CONTAINED",
      `the order was recorded, but the fleet keeps ${name} at ${levelName(hold.level)}`,
      hold.remedy,
    );
  }

  async undo(name: string, run: string, dryRun: boolean): Promise<UndoView> {
    return toUndoView(await undoRun(this.agent(name), { run, dryRun }));
  }

  /** Returns null if the agent is not in a society. */
  async society(name: string): Promise<SocietyView | null> {
    const society = await openAgentSociety(this.home, this.agent(name).name);
    if (!society) return null;
    society.close();
    const { state } = society;
    return {
      name: state.charter.name,
      generation: state.generation,
      treasury: balanceOf(state, STEWARD),
      members: Array.from(state.members.values(), (member) => ({
        name: member.name,
        standing: memberStatus(member),
        credits: balanceOf(state, member.id),
        karma: member.karma,
      })),
      contracts: Array.from(state.contracts.values(), (contract) => ({
        id: contract.id,
        title: contract.title,
        status: contract.status,
        client: memberName(state, contract.client),
        budget: budgetOf(contract),
        parties: contract.roles.map(({ role, member }) => `${memberName(state, member)} as ${role}`),
      })).reverse(),
    };
  }

  async close(): Promise<void> {
    for (const open of [this.drafts, ...this.#vaults.values(), ...this.#agents.values()]) await open.close();
  }

  #names(): string[] {
    return knownAgents(this.home).filter((name) => existsSync(ledgerPath(agentFolder(this.home, name))));
  }

  /** Reads an agent's status, and appends its held calls to `approvals`. */
  async #readStatus(name: string, approvals: ConsoleOverview["approvals"][number][]): Promise<AgentCard> {
    const agent = this.agent(name);
    const { standing, hold, runs, changedTools } = await readOverview(agent.ledger, this.home, name);
    for (const held of runs.flatMap((run) => run.held))
      approvals.push(toApproval(name, await readHeldCallDetails(agent, held)));
    const size = await agent.ledger.size();
    const tools = changedTools.map(({ offered }) => offered.tool);
    return {
      name,
      size,
      level: standing.level,
      cause: standing.cause,
      remedy: standing.final ? "it was terminated permanently" : (hold?.remedy ?? null),
      runs: await Promise.all(
        runs.map(async (run) => ({
          id: run.id,
          confined: run.confined,
          command: (await readRunCommand(run, agent.texts)).map(shellWord).join(" "),
        })),
      ),
      budget:
        runs.length > 0
          ? {
              share: largestBudgetShare(runs) ?? null,
              words: runs.map(({ used, budgets }) => describeUsageTotals(used, budgets)).join("; "),
            }
          : null,
      chain: this.checks.stateOf(name, size),
      drafts: listDrafts(agent, () => null),
      concerns:
        tools.length > 0
          ? [
              `New or changed tools are held: ${listFirstFew(tools)}. Review them with: lorica mcp accept --agent ${name}`,
            ]
          : [],
    };
  }
}

/** The status of an agent that cannot be read. One damaged ledger must not hide the other agents. */
function unreadableAgentCard(name: string, error: unknown): AgentCard {
  return {
    name,
    size: 0,
    level: null,
    cause: "",
    remedy: null,
    runs: [],
    budget: null,
    drafts: [],
    concerns: [],
    chain: { state: "broken", detail: errorMessage(error) },
  };
}
