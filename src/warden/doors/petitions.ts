import { resolve } from "node:path";
import type { Reply, Request } from "../../client/index.js";
import { FORGET_TOOL } from "../../constitution/index.js";
import type { Declarations, Effects } from "../../containment/index.js";
import { explain, type Permit, type Refusal } from "../../gate/index.js";
import { traceAgentsPath } from "../../paths.js";
import type { Sandbox } from "../../sandbox/index.js";
import type { Oversight } from "../oversight.js";

const OPEN_MAX = 256;

type Of<Type extends Request["type"]> = Extract<Request, { type: Type }>;

/** Answers what an agent asks through the uplink. Nothing changes but by the gate's decision. */
export class Petitions {
  readonly #permits = new Map<string, Permit>();
  #undecided = 0;
  #onPlea: (() => void) | undefined;

  constructor(
    private readonly oversight: Oversight,
    private readonly sandbox: Sandbox,
    private readonly declarations: Declarations | undefined,
  ) {}

  async serve(request: Request, hungUp: AbortSignal): Promise<Reply> {
    if (request.type === "result") return this.#report(request);
    if (request.type === "plea") return this.#plead(request);
    if (this.#undecided + this.#permits.size >= OPEN_MAX)
      throw this.#abuse(`${OPEN_MAX} proposals are open; report their results first`);
    this.#undecided++;
    try {
      return await (request.type === "proposal"
        ? this.#propose(request, hungUp)
        : this.#forget(request, hungUp));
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

  async #propose(
    { tool, arguments: args = {}, reason, effects: given }: Of<"proposal">,
    signal: AbortSignal,
  ): Promise<Reply> {
    const { gate, setting } = this.oversight;
    const { commands = [], paths = [], hosts = [] } = given ?? {};
    const effects: Effects | undefined = given && {
      commands,
      hosts,
      paths: paths.map((path) => traceAgentsPath(resolve(setting.workspace, path))),
    };
    const admitted = await gate.admit({ source: "claim", tool, arguments: args, reason, effects, signal });
    if (!("finish" in admitted)) return refusal(admitted);
    this.#permits.set(admitted.id, admitted);
    if (effects && this.declarations) {
      await this.sandbox.sync(); // Or it could act first, and declare before the kernel's report arrives.
      this.declarations.open(admitted.id, effects);
    }
    return { allowed: true, call: admitted.id };
  }

  async #report({ call, ok, result }: Of<"result">): Promise<Reply> {
    const permit = this.#permits.get(call);
    if (!permit) throw this.#abuse("no allowed proposal with this call's id awaits a result");
    this.#permits.delete(call);
    if (this.declarations) await this.sandbox.sync(); // What the action did may still be on its way here.
    this.declarations?.close(call);
    await permit.finish({
      status: ok ? "success" : "failure",
      summary: `the agent reports ${ok ? "success" : "failure"}`,
      result,
    });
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

function refusal(refused: Refusal): Reply {
  return { allowed: false, call: refused.id, rule: refused.rule, message: explain(refused) };
}
