// The warden's side of a model route. It puts the tool calls in a model's answers to the gate, and seals their
// results.
import { errorMessage } from "../../base/errors.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { Level } from "../../policy/containment/levels.js";
import { FORGET_TOOL, MEMORY_TOOL, restrictsHostTools, type Verdict } from "../../policy/tools/verdict.js";
import type { AnsweredCall } from "../../sandbox/egress/models/conversation.js";
import type { ToolGate } from "../../sandbox/egress/models/exchange.js";
import type { ToolCall } from "../../sandbox/egress/models/model.js";
import type { DescribedCall, RequestedCall } from "../../sandbox/profile/model.js";
import { describeRequestedCall } from "../../sandbox/profile/tools.js";
import { sanitizeToolName } from "../client/host-client.js";
import { isMemoryTool } from "../gate/memory-text.js";
import { explainGateRefusal, type GateOutcome } from "../gate/proposal.js";
import type { AgentServices } from "../session/agent-services.js";
import type { Claims } from "./claims.js";

/** The host that is recorded for the tools of an agent without a profile. */
const UNKNOWN_HOST = "agent";
/** What the known agents put before the name of a tool that comes from their MCP server `lorica`. */
const GATEWAY_PREFIXES = ["mcp__lorica__", "mcp_lorica_", "lorica__", "lorica_", "lorica-"];
/** These are offered through the uplink too. */
const OWN_TOOLS: readonly string[] = [...Object.values(MEMORY_TOOL), FORGET_TOOL];
const NO_RESULT: GateOutcome = { status: "unknown", summary: "no result went to the model" };

interface ModelRouteParts {
  readonly services: Pick<AgentServices, "spec" | "gate" | "note">;
  readonly claims: Claims;
  level(): Level;
  /** True once the agent has connected to the uplink, through which it reports its own calls. */
  usesUplink(): boolean;
  /** True once the agent has connected to `lorica mcp`. */
  usesGateway(): boolean;
}

export class ModelRouteGate implements ToolGate {
  /**
   * True for a program without a profile that reports its own calls. It is settled at the model's first call, so
   * that no call can change how later ones are judged.
   */
  #isSelfReporting: boolean | undefined;
  #hasNotedMissingHook = false;

  constructor(private readonly parts: ModelRouteParts) {}

  isRestricted(): boolean {
    return this.parts.level() >= 2 || restrictsHostTools(this.parts.services.spec.constitution);
  }

  isDenied(tool: string): boolean {
    return matchesAny(this.parts.services.spec.constitution.tools.deny, tool);
  }

  async decide(call: ToolCall, signal: AbortSignal, isOnlyChoice: boolean): Promise<string | undefined> {
    const { claims, services } = this.parts;
    const { profile } = services.spec;
    this.#isSelfReporting ??= !profile && this.parts.usesUplink();
    const name = call.namespace ? `${call.namespace.replace(/__$/, "")}__${call.name}` : call.name;
    const gatewayTool = this.#gatewayToolOf(name);
    if (gatewayTool && !this.isDenied(gatewayTool)) return undefined;
    const plain: DescribedCall = { tool: gatewayTool ?? sanitizeToolName(name), arguments: call.input };
    const origin = {
      source: "proxy",
      host: profile?.name ?? UNKNOWN_HOST,
      hostCall: call.id && sanitizeToolName(call.id),
      isUnkept: isMemoryTool(name),
      awaitsEffects: this.#isSelfReporting,
      signal,
    } as const;
    let described = plain;
    const admitted = await Promise.resolve()
      .then(() => {
        // Some agents repair such arguments, and would then run a call that nothing has judged.
        if (call.isMalformed && this.isRestricted()) throw new Error("give the arguments as one JSON object");
        // Such a program knows its own tools. It forces one to get structured output, and reports no call for that.
        if (this.#isSelfReporting) described = { ...plain, isAllowedByDefault: isOnlyChoice && !gatewayTool };
        else if (!gatewayTool) described = this.#describe(call);
        return claims.proposeRouted({ ...origin, ...described });
      })
      .catch((error) =>
        claims.proposeRouted({ ...origin, ...plain, verdict: unjudged(errorMessage(error)) }),
      );
    if (!("finish" in admitted)) return explainGateRefusal(admitted);
    const displaced = claims.routed.add({
      ...described,
      key: call.key,
      hostCall: origin.hostCall,
      permit: admitted,
      expectsHook: Boolean(profile?.hasHooks) && !described.isAllowedByDefault,
      isClaimed: false,
    });
    if (displaced) await claims.end(displaced.permit, NO_RESULT);
    return undefined;
  }

  async noteResults(results: readonly AnsweredCall[]): Promise<boolean> {
    const { claims } = this.parts;
    const sealed = claims.routed.take(results).map(([call, { content: result, isError }]) => {
      const unreported = (call.expectsHook && !call.isClaimed) || undefined;
      // A host checks a call's arguments before it runs any hook, so a failed call may well have had none.
      if (unreported && !isError) this.#noteMissingHook(call.tool);
      const status = isError === undefined ? "unknown" : isError ? "failure" : "success";
      const summary = `the agent has ${isError ? "an error" : "a result"} for the model`;
      return claims.end(call.permit, { status, summary, result, unreported });
    });
    await Promise.all(sealed);
    return sealed.length > 0;
  }

  noteVendorCall({ name, input }: RequestedCall): Promise<void> {
    const permit = this.parts.services.gate.reopen(
      { source: "proxy", tool: sanitizeToolName(name) },
      undefined,
    );
    return permit.finish({ status: "unknown", summary: "run by the model's vendor", result: { input } });
  }

  #describe(call: ToolCall): DescribedCall {
    const { profile, workspace } = this.parts.services.spec;
    const described = profile?.describeCall?.(call) ?? describeRequestedCall({}, call, workspace);
    return { ...described, tool: sanitizeToolName(described.tool) };
  }

  /** Returns the gateway's own name for one of its tools. The gateway makes such a call, and gates it then. */
  #gatewayToolOf(name: string): string | undefined {
    const { constitution, profile } = this.parts.services.spec;
    const servers = this.parts.usesGateway() ? Object.keys(constitution.servers) : [];
    for (const prefix of profile ? GATEWAY_PREFIXES : [...GATEWAY_PREFIXES, ""]) {
      const rest = name.startsWith(prefix) ? name.slice(prefix.length) : "";
      if (OWN_TOOLS.includes(rest)) return rest;
      // Some agents turn each dash in a tool's name into an underscore.
      const server = servers.find((each) =>
        [each, each.replaceAll("-", "_")].some((it) => rest.startsWith(`${it}__`)),
      );
      if (server) return `${server}__${sanitizeToolName(rest.slice(server.length + 2))}`;
    }
    return undefined;
  }

  #noteMissingHook(tool: string): void {
    if (this.#hasNotedMissingHook) return;
    this.#hasNotedMissingHook = true;
    this.parts.services.note(
      `no hook reported a call to ${tool}, so the agent's hooks may be off; the model route still checks each call`,
    );
  }
}

function unjudged(advice: string): Verdict {
  return { decision: "deny", rule: "evaluation", reason: "the call could not be judged", advice };
}
