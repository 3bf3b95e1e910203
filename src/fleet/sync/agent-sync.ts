import { isDeepStrictEqual } from "node:util";
import { errorCode, messageWithHint } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { SideStore } from "../../ledger/side-store.js";
import { writeUnsentReason } from "../../policy/orders/fleet-files.js";
import { chainName } from "../../policy/orders/names.js";
import type { HeldCall } from "../../warden/gate/approvals.js";
import { largestBudgetShare, readOverview } from "../../warden/overview.js";
import { type AgentReport, REPORT_LIMITS, WAITING_BYTES_MAX } from "../member/api-types.js";
import type { FleetLink } from "../member/link.js";
import { ChainUploader } from "./chain-uploader.js";

/** Budget use is rounded to this many steps, because every change to a report causes a request. */
const BUDGET_STEPS = 20;

/**
 * Keeps the overseer up to date on one agent: its records, checkpoints, containment level and waiting calls.
 */
export class AgentSync {
  readonly uploader: ChainUploader;
  readonly #path: string;
  #open: { ledger: AgentLedger; texts: SideStore } | undefined;
  #reported: { report: AgentReport; waiting: string[] } | undefined;

  constructor(
    private readonly link: FleetLink,
    readonly agent: string,
  ) {
    this.#path = `/v1/chains/${chainName(link.client.member.name, agent)}`;
    this.uploader = new ChainUploader(link, agent, this.#path);
  }

  /**
   * Sends whatever is new, and returns the chain's size. If sending records fails, it reports that and then
   * throws.
   */
  async update(shouldCosign: boolean): Promise<number> {
    const { home } = this.link;
    this.#open ??= {
      ledger: new AgentLedger({ home, agent: this.agent }),
      texts: new SideStore(agentFolder(home, this.agent)),
    };
    const { ledger, texts } = this.#open;
    if ((await ledger.size()) === 0) return 0;
    // Read before the size, so that the record of every reported call is uploaded before an operator sees the
    // call.
    const { standing, runs } = await readOverview(ledger, home, this.agent);
    const size = await ledger.size();
    let trouble: unknown;
    let isSent = false;
    try {
      await this.uploader.uploadUpTo(ledger, size);
      isSent = true;
      if (shouldCosign && this.uploader.sent.cosigned < size) await this.uploader.cosign(ledger);
    } catch (error) {
      if (errorCode(error)?.startsWith("FLEET_")) throw error;
      trouble = error;
    }
    writeUnsentReason(home, this.agent, isSent ? undefined : messageWithHint(trouble));
    const share = largestBudgetShare(runs);
    const report: AgentReport = {
      level: standing.level,
      cause: truncate(standing.cause),
      runs: runs.slice(0, REPORT_LIMITS.runs).map(({ id, opening, confined }) => ({
        id,
        // No arguments: they are free text, which `erase` cannot remove from the overseer.
        command: truncate(opening.program),
        confined,
      })),
      budget: share === undefined ? null : Math.floor(share * BUDGET_STEPS) / BUDGET_STEPS,
      trouble: trouble ? truncate(messageWithHint(trouble)) : null,
    };
    const held = runs.flatMap((run) => run.held).slice(0, REPORT_LIMITS.calls);
    await this.#report(report, held, texts).catch((error) => Promise.reject(trouble ?? error));
    if (trouble) throw trouble;
    return size;
  }

  /** Forgets what the overseer is believed to have, so that the next update checks it again. */
  invalidate(): void {
    this.uploader.invalidate();
    this.#reported = undefined;
  }

  /** Closes the agent's ledger and side store. The next update reopens them. */
  async close(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    open?.texts.close();
    await open?.ledger.close();
  }

  async #report(report: AgentReport, held: readonly HeldCall[], texts: SideStore): Promise<void> {
    const body = { report, waiting: held.map(({ record }) => record.id) };
    const before = this.#reported;
    if (isDeepStrictEqual(body, before)) return;
    await this.link.call("PUT", `${this.#path}/report`, { body });
    for (const { record, text } of held.filter((call) => !before?.waiting.includes(call.record.id))) {
      const stored = await texts.find(text);
      const shown = stored?.text ? stored.salt + stored.text : "";
      await this.link.call("PUT", `${this.#path}/waiting/${record.id}`, {
        body: Buffer.byteLength(shown) > WAITING_BYTES_MAX ? "" : shown,
      });
    }
    this.#reported = body;
  }
}

function truncate(text: string): string {
  return text.slice(0, REPORT_LIMITS.characters).toWellFormed();
}
