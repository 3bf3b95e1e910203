import { redactText } from "../../base/secrets.js";
import { FORGET_TOOL } from "../../policy/tools/verdict.js";
import type { UplinkReply, UplinkRequest } from "../client/protocol.js";
import type { GateRefusal, Permit } from "../gate/proposal.js";
import type { AgentServices } from "../session/agent-services.js";
import type { RunWriter } from "../session/run-writer.js";
import { type Claims, toRefusedReply } from "./claims.js";

type Of<Type extends UplinkRequest["type"]> = Extract<UplinkRequest, { type: Type }>;

interface HandlerParts {
  readonly services: Pick<AgentServices, "gate" | "texts" | "memory" | "secrets">;
  readonly claims: Claims;
  readonly run: Pick<RunWriter, "seal">;
  /** The most calls that may await a verdict or a result at once. */
  readonly openProposalsMax: number;
  /** The agent sent a request that a correct client would never send. */
  onAbuse(): void;
}

/**
 * Answers the requests that an agent sends on the uplink. It acts only on a request that the gate has
 * allowed.
 */
export class UplinkHandler {
  readonly #permits = new Map<string, Permit>();
  #undecided = 0;
  #onPlea: (() => void) | undefined;

  constructor(private readonly parts: HandlerParts) {}

  async serve(request: UplinkRequest, hungUp: AbortSignal): Promise<UplinkReply> {
    const { claims, openProposalsMax } = this.parts;
    if (request.type === "result") return this.#report(request);
    if (request.type === "plea") return this.#plead(request);
    if (this.#undecided + this.#permits.size >= openProposalsMax)
      throw this.#abuse(`${openProposalsMax} proposals are open; report their results first`);
    this.#undecided++;
    try {
      if (request.type === "proposal") return this.#replyTo(await claims.propose(request, hungUp));
      if (request.type === "model") return this.#replyTo(await claims.proposeModelCall(request));
      if (request.type === "memory")
        return await claims.useMemory(request.operation, request.arguments, hungUp);
      return await this.#forget(request, hungUp);
    } finally {
      this.#undecided--;
    }
  }

  /**
   * From now on accepts one plea, which is a terminated agent's final statement. Resolves once it is sealed.
   */
  awaitPlea(): Promise<void> {
    return new Promise((done) => {
      this.#onPlea = done;
    });
  }

  #replyTo(admitted: Permit | GateRefusal): UplinkReply {
    if (!("finish" in admitted)) return toRefusedReply(admitted);
    this.#permits.set(admitted.id, admitted);
    return { allowed: true, call: admitted.id };
  }

  async #report(report: Of<"result">): Promise<UplinkReply> {
    const permit = this.#permits.get(report.call);
    if (!permit) throw this.#abuse("no allowed proposal with this call's id awaits a result");
    this.#permits.delete(report.call);
    if (report.screen)
      return { withheld: await this.parts.claims.reportForModel(permit, report, report.screen === "cut") };
    await this.parts.claims.report(permit, report);
    return {};
  }

  async #forget(
    { calls = [], memories = [], reason }: Of<"forget">,
    signal: AbortSignal,
  ): Promise<UplinkReply> {
    const { gate, texts, memory } = this.parts.services;
    const admitted = await gate.admit({
      source: "gateway",
      tool: FORGET_TOOL,
      arguments: { calls, memories },
      reason,
      signal,
    });
    if (!("finish" in admitted)) return toRefusedReply(admitted);
    try {
      let erased = memories.length > 0 ? await (await memory()).forget(memories) : 0;
      for (const call of calls) erased += await texts.erase({ call });
      await admitted.finish({ status: "success", summary: `texts erased: ${erased}` });
      return { allowed: true, call: admitted.id, erased };
    } catch (error) {
      await admitted.finish({ status: "failure", summary: "the erasure failed" });
      throw error;
    }
  }

  async #plead({ text }: Of<"plea">): Promise<UplinkReply> {
    const done = this.#onPlea;
    if (!done) throw this.#abuse("an agent has one plea, when it is being terminated");
    this.#onPlea = undefined;
    await this.parts.run.seal(
      { kind: "run/plea", freeText: { plea: redactText(text, this.parts.services.secrets) } },
      { source: "claim", status: "success", summary: "the agent's plea" },
    );
    setImmediate(done); // The sandbox is killed next, so let the reply go out first.
    return {};
  }

  #abuse(message: string): Error {
    this.parts.onAbuse();
    return new Error(message);
  }
}
