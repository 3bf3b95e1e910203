import { errorMessage } from "../../../base/errors.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import type { OutcomeReport, Refused } from "../../../warden/client/protocol.js";
import type { Permitted } from "../../../warden/client/uplink.js";
import type { BlockedCall, ToolCallEvent, ToolEndEvent, TurnContext } from "./api.js";
import { openClawEffects } from "./effects.js";
import { MEMORY_TOOL_NAMES } from "./tools.js";

interface OpenCall {
  readonly turn: string | undefined;
  readonly id: string;
  /** Still pending if OpenClaw gave up while the call was waiting for approval. */
  readonly verdict: Promise<Permitted | Refused>;
  warn(text: string): void;
}

/**
 * Puts OpenClaw's tool calls through the gate, and reports their outcomes. A call that gets no verdict is
 * blocked.
 */
export class ToolGate {
  readonly #open = new Set<OpenCall>();

  async admit(
    call: ToolCallEvent,
    { runId }: TurnContext,
    locate: () => { client: HostClient; workspace: string },
    warn: OpenCall["warn"],
  ): Promise<BlockedCall | undefined> {
    // Lorica's own tools pass the gate when they run.
    if (MEMORY_TOOL_NAMES.includes(call.toolName)) return undefined;
    try {
      const { client, workspace } = locate();
      const effects = openClawEffects(call, workspace);
      const verdict = client.propose({ tool: call.toolName, arguments: call.params, effects });
      this.#open.add({ turn: runId, id: idOf(call), verdict, warn });
      const given = await verdict;
      return given.allowed ? undefined : { block: true, blockReason: given.message };
    } catch (error) {
      warn(`a call was blocked, since the gate gave no verdict: ${errorMessage(error)}`);
      return {
        block: true,
        blockReason: `Lorica gave no verdict, so this call did not run: ${errorMessage(error)}`,
      };
    }
  }

  async finish(end: ToolEndEvent, { runId }: TurnContext): Promise<void> {
    const call = [...this.#open].find(({ turn, id }) => turn === runId && id === idOf(end));
    if (call) await this.#report(call, { ok: hasWorked(end), result: end.result ?? end.error });
  }

  /**
   * Reports the turn's unfinished calls as unknown. Otherwise they would stay open, with their effects still
   * declared, for as long as OpenClaw runs.
   */
  async endTurn({ runId }: TurnContext): Promise<void> {
    const left = [...this.#open].filter(({ turn }) => turn === runId);
    const result = "the turn ended, and OpenClaw reported no result";
    await Promise.all(left.map((call) => this.#report(call, { ok: null, result })));
  }

  async #report(call: OpenCall, report: OutcomeReport): Promise<void> {
    this.#open.delete(call);
    const verdict = await call.verdict.catch(() => undefined); // `admit` has already logged the error.
    if (verdict?.allowed)
      await verdict
        .report(report)
        .catch((error) => call.warn(`an outcome was not sealed: ${errorMessage(error)}`));
  }
}

/**
 * Whether a call succeeded, or null if it is still running. OpenClaw sets no error for that, or for a
 * non-zero exit code.
 */
function hasWorked({ error, result }: ToolEndEvent): OutcomeReport["ok"] {
  const { status, exitCode } = Object(Object(result).details);
  if (error) return false;
  if (status === "running" || status === "approval-pending") return null;
  return typeof exitCode !== "number" || exitCode === 0;
}

function idOf({ toolName, toolCallId }: ToolCallEvent): string {
  return toolCallId ?? toolName;
}
