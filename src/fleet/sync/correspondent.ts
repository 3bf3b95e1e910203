import { isDeepStrictEqual } from "node:util";
import { errorCode, messageWithHint } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { SideStore } from "../../ledger/side-store.js";
import { writeUnsentReason } from "../../policy/orders/folder.js";
import { chainName } from "../../policy/orders/names.js";
import type { HeldCall } from "../../warden/gate/approvals.js";
import { budgetShareOf, overviewOf } from "../../warden/overview.js";
import type { Link } from "../member/link.js";
import { REPORTED, type Report, WAITING_BYTES_MAX } from "../member/reports.js";
import { Shipper } from "./shipper.js";

/** A report is sent only when it changes. */
const BUDGET_STEPS = 20;

/** Keeps the overseer up to date on one agent: its records, its checkpoints, its level and the calls that wait. */
export class Correspondent {
  readonly shipper: Shipper;
  readonly #path: string;
  #open: { ledger: AgentLedger; texts: SideStore } | undefined;
  #reported: { report: Report; waiting: string[] } | undefined;

  constructor(
    private readonly link: Link,
    readonly agent: string,
  ) {
    this.#path = `/v1/chains/${chainName(link.client.member.name, agent)}`;
    this.shipper = new Shipper(link, agent, this.#path);
  }

  /** Resolves to how many records the chain had. */
  async update(isToBeCosigned: boolean): Promise<number> {
    const { home } = this.link;
    this.#open ??= {
      ledger: new AgentLedger({ home, agent: this.agent }),
      texts: new SideStore(agentFolder(home, this.agent)),
    };
    const { ledger, texts } = this.#open;
    if ((await ledger.size()) === 0) return 0;
    // First, so that each call that it names has been sent by the time that an operator sees it.
    const { standing, runs } = await overviewOf(ledger, home, this.agent);
    const size = await ledger.size();
    let trouble: unknown;
    let isSent = false;
    try {
      await this.shipper.shipUpTo(ledger, size);
      isSent = true;
      if (isToBeCosigned && this.shipper.sent.cosigned < size) await this.shipper.cosign(ledger);
    } catch (error) {
      if (errorCode(error)?.startsWith("FLEET_")) throw error;
      trouble = error;
    }
    writeUnsentReason(home, this.agent, isSent ? undefined : messageWithHint(trouble));
    const share = budgetShareOf(runs);
    const report: Report = {
      level: standing.level,
      cause: cut(standing.cause),
      runs: runs.slice(0, REPORTED.runs).map(({ id, opening, confined }) => ({
        id,
        command: cut(opening.program), // The arguments are free text, which `erase` could not reach there.
        confined,
      })),
      budget: share === undefined ? null : Math.floor(share * BUDGET_STEPS) / BUDGET_STEPS,
      trouble: trouble ? cut(messageWithHint(trouble)) : null,
    };
    const held = runs.flatMap((run) => run.held).slice(0, REPORTED.calls);
    await this.#report(report, held, texts).catch((error) => Promise.reject(trouble ?? error));
    if (trouble) throw trouble;
    return size;
  }

  doubt(): void {
    this.shipper.doubt();
    this.#reported = undefined;
  }

  /** It opens the ledger again when it next needs it. */
  async rest(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    open?.texts.close();
    await open?.ledger.close();
  }

  async #report(report: Report, held: readonly HeldCall[], texts: SideStore): Promise<void> {
    const body = { report, waiting: held.map(({ record }) => record.id) };
    const before = this.#reported;
    if (isDeepStrictEqual(body, before)) return;
    await this.link.call("PUT", `${this.#path}/report`, { body });
    for (const { record, text } of held.filter((call) => !before?.waiting.includes(call.record.id))) {
      const kept = await texts.find(text);
      const shown = kept?.text ? kept.salt + kept.text : "";
      await this.link.call("PUT", `${this.#path}/waiting/${record.id}`, {
        body: Buffer.byteLength(shown) > WAITING_BYTES_MAX ? "" : shown,
      });
    }
    this.#reported = body;
  }
}

function cut(text: string): string {
  return text.slice(0, REPORTED.characters).toWellFormed();
}
