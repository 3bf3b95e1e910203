import { errorCode } from "../../base/errors.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, decode, requireAs } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import { markRun, unmarkRun } from "../../sandbox/workspace/run-marks.js";
import { closeUnconfined, openUnconfined, overseeUnconfined } from "../stdio.js";
import type { MemoryOperation, Refused, Reply, Report } from "../client/protocol.js";
import { Claims, refusal } from "../endpoints/claims.js";
import { openIntentOf, pastOf, unfinishedHostCalls } from "../gate/past.js";
import type { Oversight } from "../oversight.js";
import { recordIdFrom } from "../records.js";
import { type HookDesk, type HookedCall, NEVER_REPORTED } from "./desk.js";

export interface Visit {
  readonly host: string;
  readonly conversation: string;
  /** The host has given up on this hook. */
  readonly signal: AbortSignal;
  onNote(note: string): void;
}

/** Stands in for a warden during one call of a hook. The calls of one conversation make one run. */
export class LoneDesk implements HookDesk {
  readonly servers: readonly string[];
  readonly #claims: Claims;
  #mark: string | undefined;

  private constructor(
    private readonly oversight: Oversight,
    private readonly opening: DecodedAs<"run/open">,
    private readonly signal: AbortSignal,
  ) {
    this.servers = Object.keys(oversight.setting.constitution.servers);
    this.#claims = new Claims(oversight);
  }

  static async open(setting: Setting, { host, conversation, signal, onNote }: Visit): Promise<LoneDesk> {
    const id = await runIdOf(setting, `${host} ${conversation}`);
    const oversight = await overseeUnconfined(setting, onNote, id);
    const { ledger, gate } = oversight;
    try {
      await oversight.load();
      const record =
        (await ledger.newest({ id })) ??
        (await openUnconfined(oversight, ["lorica", "hook", host], host).catch((error) => {
          if (errorCode(error) !== "RECORD_DUPLICATE") throw error;
          return ledger.newest({ id }) as Promise<SealedCapsule>; // Another hook was first.
        }));
      const opening = requireAs(record, "run/open");
      gate.resume(await pastOf(ledger, setting.home, opening, setting.constitution));
      return new LoneDesk(oversight, opening, signal);
    } catch (error) {
      await oversight.close();
      throw error;
    }
  }

  async propose(call: HookedCall): Promise<Refused | undefined> {
    const admitted = await this.#claims.propose({ ...call, onHeld: () => this.#showWaiting() }, this.signal);
    this.oversight.gate.handOver();
    return "finish" in admitted ? undefined : refusal(admitted);
  }

  async report(call: HookedCall, report: Report): Promise<void> {
    const { gate, ledger, session } = this.oversight;
    const intent = await openIntentOf(ledger, session.id, call.hostCall);
    await this.#claims.report(gate.reopen({ source: "claim", ...call }, intent), report);
  }

  useMemory(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<Reply> {
    return this.#claims.useMemory(operation, args, this.signal, () => this.#showWaiting());
  }

  async noteEnd(of: "turn" | "conversation"): Promise<void> {
    if (of === "turn") return this.oversight.checkpoint();
    const { gate, ledger, session } = this.oversight;
    const unfinished = await unfinishedHostCalls(ledger, session.id);
    await Promise.all(
      unfinished.map(({ tool, host, hostCall, record }) =>
        gate.reopen({ source: "claim", tool, host, hostCall }, record).finish(NEVER_REPORTED),
      ),
    );
    const durationMs = Math.max(0, Date.now() - this.opening.timeMs);
    await closeUnconfined(this.oversight, { code: 0 }, durationMs);
  }

  async close(): Promise<void> {
    await this.oversight.close();
    if (this.#mark) unmarkRun(this.oversight.setting.home, this.#mark);
  }

  /** Makes the run a live one for as long as a call is held, so that operators find it and can contain it. */
  #showWaiting(): void {
    if (this.#mark) return;
    const { setting, session } = this.oversight;
    this.#mark = `${session.id}.${process.pid}`;
    markRun(setting.home, { agent: setting.agent, run: session, name: this.#mark });
    this.oversight.watch();
  }
}

/** A conversation that is taken up again after its end is a new run. */
async function runIdOf(setting: Setting, conversation: string): Promise<string> {
  const ledger = new AgentLedger({ home: setting.home, agent: setting.agent });
  try {
    for (let resumed = 0; ; resumed++) {
      const id = recordIdFrom(`${resumed} ${conversation}`);
      if (!(await isClosed(ledger, id))) return id;
    }
  } finally {
    await ledger.close();
  }
}

async function isClosed(ledger: AgentLedger, session: string): Promise<boolean> {
  for await (const { record } of ledger.read({ session, domain: RUN_DOMAIN, newestFirst: true }))
    if (decode(record).kind === "run/close") return true;
  return false;
}
