// The warden's side of a model route. It puts the tool calls in a model's answers to the gate, and seals their
// results, the user's prompts and the model's final answers.
import { hash } from "node:crypto";
import { errorMessage } from "../../base/errors.js";
import { redactText } from "../../base/secrets.js";
import { removeRecalledBlocks } from "../../memory/prompt-tags.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { Level } from "../../policy/containment/levels.js";
import {
  compileToolBanCheck,
  readsArguments,
  restrictsHostTools,
  type ToolBanCheck,
  type Verdict,
} from "../../policy/tools/verdict.js";
import type { AnsweredCall } from "../../sandbox/egress/models/conversation.js";
import type { ConversationGate } from "../../sandbox/egress/models/exchange.js";
import type { ToolCall } from "../../sandbox/egress/models/model.js";
import type { DescribedCall, RequestedCall } from "../../sandbox/profile/model.js";
import { describeRequestedCall } from "../../sandbox/profile/tools.js";
import { sanitizeToolName } from "../client/host-client.js";
import { isMemoryTool, withoutQuotedMemories } from "../gate/memory-text.js";
import { explainGateRefusal, type GateOutcome } from "../gate/proposal.js";
import type { AgentServices } from "../session/agent-services.js";
import type { RunWriter } from "../session/run-writer.js";
import type { Claims } from "./claims.js";

/** The host that is recorded for the tools of an agent without a profile. */
const UNKNOWN_HOST = "agent";
const MESSAGE_CHARACTERS_MAX = 100_000;
const SECRET_CHARACTERS_MAX = 10_000;
const UNANSWERED_MAX = 256;
/** What agents put before the name of a tool that comes from their MCP server `lorica`. */
const GATEWAY_PREFIX = /^(?:mcp[_-]+)?lorica[_.-]+/;
const NO_RESULT: GateOutcome = { status: "unknown", summary: "no result went to the model" };

interface ModelRouteParts {
  readonly services: Pick<AgentServices, "spec" | "gate" | "secrets" | "note">;
  readonly claims: Claims;
  readonly run: Pick<RunWriter, "seal">;
  level(): Level;
  /** True once the agent has connected to the uplink, through which it reports its own calls. */
  usesUplink(): boolean;
}

export class ModelRouteGate implements ConversationGate {
  /** The hashes of the sealed prompts that have no answer yet. A client may send one several times. */
  readonly #unanswered = new Set<string>();
  #banOf: ToolBanCheck | undefined;
  #hasNotedMissingHook = false;

  constructor(private readonly parts: ModelRouteParts) {}

  isRestricted(): boolean {
    return this.parts.level() >= 2 || restrictsHostTools(this.parts.services.spec.constitution);
  }

  isDenied(tool: string): boolean {
    return matchesAny(this.parts.services.spec.constitution.tools.deny, tool);
  }

  async decide(call: ToolCall, signal: AbortSignal): Promise<string | undefined> {
    const { claims, services } = this.parts;
    const { profile } = services.spec;
    const name = call.namespace ? `${call.namespace}__${call.name}` : call.name;
    if (this.#isGatewayTool(name)) return undefined;
    const origin = {
      source: "proxy",
      host: profile?.name ?? UNKNOWN_HOST,
      hostCall: call.id && sanitizeToolName(call.id),
      isUnkept: isMemoryTool(name),
      signal,
    } as const;
    const plain = { tool: sanitizeToolName(name), arguments: call.input };
    let described: DescribedCall = plain;
    const admitted = await Promise.resolve()
      .then(() => {
        if (!call.isMalformed) described = this.#describe(call) ?? plain;
        return claims.proposeRouted({
          ...origin,
          ...described,
          verdict: this.#verdictBeforePolicy(call, described),
        });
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
    const sealed = results.flatMap(({ key, content: result, isError }) => {
      const call = claims.routed.take(key);
      if (!call) return [];
      const unreported = (call.expectsHook && !call.isClaimed) || undefined;
      // A host checks a call's arguments before it runs any hook, so a failed call may well have had none.
      if (unreported && !isError) this.#noteMissingHook(call.tool);
      const status = isError === undefined ? "unknown" : isError ? "failure" : "success";
      const summary = `${isError ? "an error" : "its result"} went to the model`;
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

  async notePrompt(prompt: string): Promise<void> {
    const digest = hash("sha256", prompt);
    if (prompt === "" || this.#unanswered.has(digest)) return;
    if (this.#unanswered.size >= UNANSWERED_MAX) this.#unanswered.clear();
    this.#unanswered.add(digest);
    await this.#sealMessage("user", () => removeRecalledBlocks(prompt));
  }

  async noteAnswer(prompt: string, text: string | undefined, request: unknown): Promise<void> {
    this.#unanswered.delete(hash("sha256", prompt));
    if (text) await this.#sealMessage("assistant", () => withoutQuotedMemories(text, request));
  }

  /** Without a profile the standard tools are known, unless the agent declares the effects of its own. */
  #describe(call: ToolCall): DescribedCall | undefined {
    const { profile, workspace } = this.parts.services.spec;
    if (!profile && this.parts.usesUplink()) return undefined;
    const described = profile?.describeCall?.(call) ?? describeRequestedCall({}, call, workspace);
    return { ...described, tool: sanitizeToolName(described.tool) };
  }

  /** The gateway makes these calls itself, and puts each one to the gate then. */
  #isGatewayTool(name: string): boolean {
    const servers = ["lorica", ...Object.keys(this.parts.services.spec.constitution.servers)];
    // Some agents turn each dash in a tool's name into an underscore.
    const spellings = [name, name.replace(GATEWAY_PREFIX, "")].map((each) => each.replaceAll("-", "_"));
    return servers.some((server) =>
      spellings.some((each) => each.startsWith(`${server.replaceAll("-", "_")}__`)),
    );
  }

  /** Returns a verdict if the policy cannot judge the call from what the route sees of it. */
  #verdictBeforePolicy({ isMalformed }: ToolCall, { tool, effects }: DescribedCall): Verdict | undefined {
    const { constitution, profile, agent } = this.parts.services.spec;
    if (isMalformed && readsArguments(constitution.tools))
      return unjudged("give the arguments as one JSON object");
    // Only the agent's own account has the effects that such rules read. The gate judges it when it arrives.
    const readsEffects = constitution.tools.rules.some((rule) => /\beffects\b/.test(rule));
    if (!readsEffects || effects || profile || !this.parts.usesUplink()) return undefined;
    this.#banOf ??= compileToolBanCheck(constitution, { agent, host: UNKNOWN_HOST });
    if (this.#banOf(tool)) return undefined;
    return { decision: "allow", rule: "effects", reason: "it is judged when the agent declares its effects" };
  }

  #noteMissingHook(tool: string): void {
    if (this.#hasNotedMissingHook) return;
    this.#hasNotedMissingHook = true;
    this.parts.services.note(
      `no hook reported a call to ${tool}, so the agent's hooks may be off; the model route still checks each call`,
    );
  }

  async #sealMessage(role: "user" | "assistant", read: () => string): Promise<void> {
    const { run, services } = this.parts;
    const text = services.spec.constitution.record.prompts === false ? "" : read().trim();
    if (text === "") return;
    // Half a secret would not be recognised, so the text is redacted before it is cut.
    const redacted = redactText(
      text.slice(0, MESSAGE_CHARACTERS_MAX + SECRET_CHARACTERS_MAX),
      services.secrets,
    );
    const message =
      text.length > MESSAGE_CHARACTERS_MAX ? `${redacted.slice(0, MESSAGE_CHARACTERS_MAX)}[cut]` : redacted;
    const summary = role === "user" ? "a prompt went to the model" : "the model's final answer";
    await run.seal(
      { kind: "run/message", role, freeText: { message } },
      { source: "proxy", status: "success", summary },
    );
  }
}

function unjudged(advice: string): Verdict {
  return { decision: "deny", rule: "evaluation", reason: "the call could not be judged", advice };
}
