import { errorMessage, LoricaError } from "../../base/errors.js";
import { type JsonNumber, mapNumbers, parseExact, stringifyExact } from "../../base/exact-json.js";
import { normalizeNumber } from "../../base/exact-number.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import { type ArgumentCheck, compileArgumentCheck } from "../../policy/tools/argument-schemas.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { type ActionTool, checkTools } from "../../schema/actions.js";
import { explainGateRefusal, type GateRefusal } from "../../warden/gate/proposal.js";
import { finishScreened } from "../../warden/gate/screening.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { Action, AgentTool, Step } from "./model.js";
import { FINISH, formatResult } from "./prompt.js";

export function checkOwnTools(tools: readonly AgentTool[]): void {
  if (tools.length > 0) checkTools(tools);
  for (const { name, run } of tools) {
    if (typeof run !== "function") throw new LoricaError("TOOLS_INVALID", `tool ${name} has no run function`);
    if (name === FINISH.name || name.includes("__"))
      throw new LoricaError(
        "TOOLS_INVALID",
        `a tool cannot be named ${name}`,
        "the name finish, and names that contain __, are reserved",
      );
  }
}

/** The program's own tools and those of the constitution's servers, each behind the gate. */
export class Toolbox {
  readonly #own: ReadonlyMap<string, AgentTool & { check: ArgumentCheck }>;

  constructor(
    private readonly services: AgentServices,
    own: readonly AgentTool[],
  ) {
    this.#own = new Map(
      own.map((tool) => [
        tool.name,
        { ...tool, run: tool.run.bind(tool), check: compileArgumentCheck(tool.inputSchema) },
      ]),
    );
  }

  async list(): Promise<ActionTool[]> {
    const hasServers = Object.keys(this.services.spec.constitution.servers).length > 0;
    return [
      ...this.#own.values(),
      ...(hasServers ? await (await this.services.gateway()).listServerTools() : []),
    ];
  }

  isReadOnly({ name }: Action): boolean {
    return matchesAny(this.services.spec.constitution.tools.readOnly, name);
  }

  async perform(action: Action, signal: AbortSignal): Promise<Step> {
    const tool = this.#own.get(action.name);
    if (!tool) {
      const answer = await (await this.services.gateway()).call(action, signal);
      if ("refusal" in answer) return refused(action, answer.refusal);
      return { action, outcome: answer.worked ? "done" : "failed", reply: formatResult(answer.result) };
    }
    const args = mapNumbers(action.arguments, toJavaScript);
    const permit = await this.services.gate.admit({
      source: "claim",
      host: LOOP_HOST,
      tool: action.name,
      // The gate must see exactly the values that the tool will get.
      arguments: parseExact(stringifyExact(args)),
      check: tool.check,
      signal,
    });
    if (!("finish" in permit)) return refused(action, permit);
    const { worked, result } = await runOwnTool(tool, args, signal);
    const outcome = worked
      ? ({ status: "success", summary: "the tool answered", result } as const)
      : ({ status: signal.aborted ? "cancelled" : "failure", summary: "the tool failed", result } as const);
    const notice = await finishScreened(permit, outcome, (text) => this.services.screen(text));
    return { action, outcome: worked ? "done" : "failed", reply: notice ?? formatResult(result) };
  }
}

/**
 * Converts a JSON number for a tool function: to a bigint if a double would round a whole number, and
 * otherwise to the nearest double.
 */
function toJavaScript(given: JsonNumber): number | bigint | string {
  const number = normalizeNumber(given);
  if (typeof number === "number") return number;
  if (/^-?\d+$/.test(number.text)) return BigInt(number.text);
  // A number such as 1e400 stays text, so that a schema for a number rejects it.
  return Number.isFinite(number.toJSON()) ? number.toJSON() : number.text;
}

async function runOwnTool(
  tool: AgentTool,
  args: Action["arguments"],
  signal: AbortSignal,
): Promise<{ worked: boolean; result: unknown }> {
  let result: unknown;
  try {
    result = await tool.run(structuredClone(args), { signal });
  } catch (error) {
    return { worked: false, result: errorMessage(error) };
  }
  try {
    return { worked: true, result: parseExact(stringifyExact(result ?? "done")) };
  } catch (error) {
    return { worked: true, result: `[a value that is not JSON: ${errorMessage(error)}]` };
  }
}

function refused(action: Action, refusal: GateRefusal): Step {
  return { action, outcome: "refused", reply: explainGateRefusal(refusal), rule: refusal.rule };
}
