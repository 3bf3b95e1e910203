import { FORGET_TOOL } from "../../policy/constitution/verdict.js";
import type { Reply, Request } from "../client/protocol.js";
import type { Permit, Refusal } from "../gate/proposal.js";
import type { Oversight } from "../oversight.js";
import { type Claims, refusal } from "./claims.js";

type Of<Type extends Request["type"]> = Extract<Request, { type: Type }>;

/** Answers what an agent asks through the uplink. Nothing changes but by the gate's decision. */
export class Petitions {
  readonly #permits = new Map<string, Permit>();
  #undecided = 0;
  #onPlea: (() => void) | undefined;

  constructor(
    private readonly oversight: Oversight,
    private readonly claims: Claims,
    private readonly openMax: number,
  ) {}

  async serve(request: Request, hungUp: AbortSignal): Promise<Reply> {
    if (request.type === "result") return this.#report(request);
    if (request.type === "plea") return this.#plead(request);
    if (this.#undecided + this.#permits.size >= this.openMax)
      throw this.#abuse(`${this.openMax} proposals are open; report their results first`);
    this.#undecided++;
    try {
      if (request.type === "proposal") return this.#replyTo(await this.claims.propose(request, hungUp));
      if (request.type === "model") return this.#replyTo(await this.claims.proposeModelCall(request));
      if (request.type === "memory")
        return await this.claims.useMemory(request.operation, request.arguments, hungUp);
      return await this.#forget(request, hungUp);
    } finally {
      this.#undecided--;
    }
  }

  /** Takes one plea from now on, and resolves once it is sealed. */
  hearPlea(): Promise<void> {
    return new Promise((heard) => {
      this.#onPlea = heard;
    });
  }

  #replyTo(admitted: Permit | Refusal): Reply {
    if (!("finish" in admitted)) return refusal(admitted);
    this.#permits.set(admitted.id, admitted);
    return { allowed: true, call: admitted.id };
  }

  async #report(report: Of<"result">): Promise<Reply> {
    const permit = this.#permits.get(report.call);
    if (!permit) throw this.#abuse("no allowed proposal with this call's id awaits a result");
    this.#permits.delete(report.call);
    if (report.screen)
      return { withheld: await this.claims.reportForModel(permit, report, report.screen === "cut") };
    await this.claims.report(permit, report);
    return {};
  }

  async #forget({ calls = [], memories = [], reason }: Of<"forget">, signal: AbortSignal): Promise<Reply> {
    const { gate, texts } = this.oversight;
    const admitted = await gate.admit({
      source: "gateway",
      tool: FORGET_TOOL,
      arguments: { calls, memories },
      reason,
      signal,
    });
    if (!("finish" in admitted)) return refusal(admitted);
    try {
      let erased = memories.length > 0 ? await (await this.oversight.memory()).forget(memories) : 0;
      for (const call of calls) erased += await texts.erase({ call });
      await admitted.finish({ status: "success", summary: `texts erased: ${erased}` });
      return { allowed: true, call: admitted.id, erased };
    } catch (error) {
      await admitted.finish({ status: "failure", summary: "the erasure failed" });
      throw error;
    }
  }

  async #plead({ text }: Of<"plea">): Promise<Reply> {
    const heard = this.#onPlea;
    if (!heard) throw this.#abuse("an agent has one plea, when it is being terminated");
    this.#onPlea = undefined;
    await this.oversight.filePlea(text);
    setImmediate(heard); // After the reply has gone out.
    return {};
  }

  #abuse(message: string): Error {
    this.oversight.noteDenial();
    return new Error(message);
  }
}
