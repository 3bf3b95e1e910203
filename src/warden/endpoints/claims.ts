import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { stringifyExact } from "../../base/exact-json.js";
import { resolveAgentPath } from "../../base/paths.js";
import { isModelKind } from "../../policy/constitution/model.js";
import type { Declarations, DeclaredEffects } from "../../policy/containment/declarations.js";
import { MEMORY_TOOL } from "../../policy/tools/verdict.js";
import type { Usage } from "../../record/events.js";
import { estimatePromptTokens } from "../../sandbox/egress/models/usage/prompt-size.js";
import type {
  MemoryOperation,
  OutcomeReport,
  ProposedAction,
  ProposedModelCall,
  Refused,
  ReportedUsage,
  UplinkReply,
} from "../client/protocol.js";
import type { OwnTool } from "../gate/mcp/gateway.js";
import {
  type AdmittedCall,
  explainGateRefusal,
  type GateOutcome,
  type GateRefusal,
  type Permit,
  type Proposal,
  runWithoutStoringResult,
} from "../gate/proposal.js";
import { finishScreened } from "../gate/screening.js";
import type { AgentServices } from "../session/agent-services.js";
import { RoutedCalls } from "./routed-calls.js";

const PATHS_AT_ONCE = 8;
const CHANGED: GateOutcome = {
  status: "cancelled",
  source: "claim",
  summary: "the agent's own account of this call was judged separately",
};

export type CallOrigin = Pick<Proposal, "host" | "hostCall" | "isReadOnly" | "isUnkept" | "onHeld">;

/** A call before its declared paths are resolved. */
type UntracedCall = Omit<Proposal, "effects"> & { readonly effects?: Partial<DeclaredEffects> | undefined };

/**
 * Compares what the agent declares with what the kernel sees. It exists only if `containment.declared` is
 * set.
 */
interface CrossCheck {
  readonly declarations: Declarations;
  /** Resolves once everything that the kernel has seen so far has been processed. */
  sync(): Promise<void>;
}

/** Takes the calls and results that an agent reports, through the uplink or a hook, to the gate. */
export class Claims {
  /** The allowed calls that a model route has passed to the agent. */
  readonly routed = new RoutedCalls();

  constructor(
    private readonly services: Pick<
      AgentServices,
      "spec" | "session" | "gate" | "locate" | "memoryTools" | "screen"
    >,
    private readonly crossCheck?: CrossCheck,
  ) {}

  /**
   * Asks the gate for a verdict. If a model route has already allowed the call, the two accounts are joined,
   * so that it is approved and counted once.
   */
  async propose(
    action: ProposedAction & CallOrigin & Pick<Proposal, "isCounted">,
    signal: AbortSignal,
  ): Promise<Permit | GateRefusal> {
    const {
      tool,
      arguments: args = {},
      reason,
      effects,
      host,
      hostCall,
      isReadOnly,
      isUnkept,
      onHeld,
    } = action;
    const origin = { source: "claim", host, hostCall, isReadOnly, isUnkept, onHeld } as const;
    const proposal = await this.#traceEffects({ ...origin, tool, arguments: args, reason, effects, signal });
    const routed = this.routed.claim(proposal);
    if (routed?.permit) return this.#declare(await routed.permit, proposal);
    if (routed) await this.end(routed.replaced.permit, CHANGED);
    const admitted = await this.services.gate.admit({
      ...proposal,
      isCounted: routed?.replaced.tool === tool || action.isCounted,
    });
    return this.#declare(admitted, proposal);
  }

  /** Asks the gate for a verdict on a call in a model's answer. */
  async proposeRouted(call: UntracedCall): Promise<AdmittedCall | GateRefusal> {
    const proposal = await this.#traceEffects(call);
    return this.#declare(await this.services.gate.admit(proposal), proposal);
  }

  proposeModelCall({
    model,
    prompt = null,
    host,
  }: ProposedModelCall & CallOrigin): Promise<Permit | GateRefusal> {
    const { gate, session, spec } = this.services;
    // If model calls go through a credential route, the warden counts them there and must not count them
    // twice.
    const isRouted = Object.values(spec.constitution.credentials).some(({ kind }) => isModelKind(kind));
    const bytes = Buffer.from(stringifyExact(prompt));
    return gate.admit({
      source: "claim",
      host,
      tool: "lorica__model",
      arguments: {},
      model: {
        model: model.slice(0, 200),
        usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        isUncounted: session.confined && isRouted,
        promptTokens: estimatePromptTokens({ prompt }, bytes.length),
        prompt: bytes,
      },
      verdict: { decision: "allow", rule: "budgets", reason: "no budget is spent" },
    });
  }

  async report(permit: Permit, report: OutcomeReport): Promise<void> {
    await this.end(permit, toOutcome(report));
  }

  /**
   * Reports a result that a model will read. Resolves to the notice that must replace it, if it is withheld.
   */
  reportForModel(permit: Permit, report: OutcomeReport, isCut: boolean): Promise<string | undefined> {
    const ending = { id: permit.id, finish: (outcome: GateOutcome) => this.end(permit, outcome) };
    return finishScreened(ending, toOutcome(report), (text) =>
      this.services.screen(() => {
        if (isCut) throw new Error("it could not be sent whole");
        return text();
      }),
    );
  }

  async end(permit: Permit, outcome: GateOutcome): Promise<void> {
    await this.crossCheck?.sync(); // The kernel's reports of this call must arrive while its declaration still holds.
    this.crossCheck?.declarations.close(permit.id);
    await permit.finish(outcome);
  }

  /** Calls a memory tool through the gate, as the gateway would, for a caller that does not speak MCP. */
  async useMemory(
    operation: MemoryOperation,
    args: Proposal["arguments"],
    signal: AbortSignal,
    onHeld?: Proposal["onHeld"],
  ): Promise<UplinkReply> {
    const tools = await this.services.memoryTools();
    const { tool, check, isKept, call } = tools.find(
      ({ tool }) => tool.name === MEMORY_TOOL[operation],
    ) as OwnTool;
    const admitted = await this.services.gate.admit({
      source: "gateway",
      tool: tool.name,
      arguments: args,
      isUnkept: !isKept,
      check,
      signal,
      onHeld,
    });
    if (!("finish" in admitted)) return toRefusedReply(admitted);
    return runWithoutStoringResult(admitted, async () => {
      return { allowed: true, call: admitted.id, ...(await call(args)) } as const;
    });
  }

  /** If the call is allowed, its declared effects count as expected until it ends. */
  async #declare<Admitted extends Permit | GateRefusal>(
    admitted: Admitted,
    { effects }: Proposal,
  ): Promise<Admitted> {
    if ("finish" in admitted && effects) {
      await this.crossCheck?.sync(); // Otherwise the agent could act first, and declare before the kernel's report arrives.
      this.crossCheck?.declarations.open(admitted.id, effects);
    }
    return admitted;
  }

  async #traceEffects({ effects, ...call }: UntracedCall): Promise<Proposal> {
    const { commands = [], paths = [], hosts = [] } = effects ?? {};
    return { ...call, effects: effects && { commands, hosts, paths: await this.#trace(paths) } };
  }

  /**
   * Resolves the links in declared paths. An unresolvable path is an error if there are Cedar rules, which it
   * could mislead.
   */
  async #trace(paths: readonly string[]): Promise<string[]> {
    const { workspace, constitution } = this.services.spec;
    const traced: string[] = [];
    for (const path of paths.map((given) => resolve(workspace, given))) {
      try {
        traced.push(resolveAgentPath(path, this.services.locate));
      } catch (error) {
        if (constitution.tools.rules.length > 0) throw error;
        traced.push(path);
      }
      if (traced.length % PATHS_AT_ONCE === 0) await nextTurn();
    }
    return traced;
  }
}

function toOutcome({ ok, result, usage }: OutcomeReport): GateOutcome {
  const status = ok === null ? "unknown" : ok ? "success" : "failure";
  return {
    status,
    summary: ok === null ? "the agent does not report how it ended" : `the agent reports ${status}`,
    result,
    usage: usage && { ...withCacheCounts(usage), iterations: usage.iterations?.map(withCacheCounts) },
  };
}

function withCacheCounts<Counts extends ReportedUsage>(
  counts: Counts,
): Counts & Pick<Usage, "cacheRead" | "cacheWrite"> {
  return { ...counts, cacheRead: counts.cacheRead ?? 0, cacheWrite: counts.cacheWrite ?? 0 };
}

export function toRefusedReply(refused: GateRefusal): Refused {
  return { allowed: false, call: refused.id, rule: refused.rule, message: explainGateRefusal(refused) };
}
