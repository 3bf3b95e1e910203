import { errorMessage, LoricaError } from "../../../base/errors.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import type { OutcomeReport, ProposedAction } from "../../../warden/client/protocol.js";
import type { Permitted } from "../../../warden/client/uplink.js";
import { refusalError } from "../../../warden/client/warden.js";
import type { Execute } from "./sdk.js";

type Effects = ProposedAction["effects"];
type InputOf<Tool> = Tool extends { execute: (input: infer Input, options: never) => unknown }
  ? Input
  : never;

/** For each tool that declares them, what a call with this input will run, write and reach. */
export type EffectsOf<Tools> = { readonly [Name in keyof Tools]?: (input: InputOf<Tools[Name]>) => Effects };

/**
 * Puts each tool's `execute` behind the gate; `toolApproval` would not do, since version 6 of the SDK ignores
 * it. A tool without `execute` is returned unchanged.
 */
export function gateTools<Tools extends Readonly<Record<string, object>>>(
  client: HostClient,
  tools: Tools,
  effects: EffectsOf<Tools>,
): Tools {
  const declarers = new Map(Object.entries(effects) as [string, ((input: unknown) => Effects) | undefined][]);
  for (const name of declarers.keys())
    if (!Object.hasOwn(tools, name))
      throw new LoricaError("USAGE", `effects are declared for ${name}, which is not among the tools`);

  const gated = Object.entries(tools).map(([name, tool]) => {
    const { execute } = (tool ?? {}) as { execute?: Execute };
    if (!execute) return [name, tool];
    const admit: Admit = async (input, options) => {
      const action = { tool: name, arguments: argumentsOf(input), effects: declarers.get(name)?.(input) };
      const verdict = await client.propose(action, options?.abortSignal);
      if (!verdict.allowed) throw refusalError(verdict);
      return verdict;
    };
    // Version 7 of the SDK marks its own tools with properties that a spread would drop.
    const properties = Object.getOwnPropertyDescriptors(tool);
    const value = gateExecute(execute.bind(tool), admit);
    const gatedExecute = { value, enumerable: true, writable: true, configurable: true };
    return [name, Object.create(Object.getPrototypeOf(tool), { ...properties, execute: gatedExecute })];
  });
  return Object.fromEntries(gated);
}

type Admit = (...call: Parameters<Execute>) => Promise<Permitted>;

function gateExecute(execute: Execute, admit: Admit): Execute {
  async function* outputs(...call: Parameters<Execute>): AsyncGenerator<unknown> {
    const permit = await admit(...call);
    let outcome: OutcomeReport | undefined;
    let failure: { error: unknown } | undefined;
    try {
      const answer = execute(...call);
      let result: unknown;
      for await (result of isAsyncIterable(answer) ? answer : [answer]) yield result;
      outcome = { ok: !isMcpError(result), result };
    } catch (error) {
      [outcome, failure] = [{ ok: false, result: errorMessage(error) }, { error }];
    } finally {
      if (!outcome) await permit.report({ ok: null, result: "the caller stopped reading the tool's output" });
    }
    const notice = await permit.screen(outcome);
    if (notice) throw new LoricaError("RESULT_WITHHELD", notice);
    if (failure) throw failure.error;
  }
  // The SDK needs to know at once whether a tool streams. Until the gate has decided, the tool cannot be
  // called to find out, so this goes by the kind of function.
  if (Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]") return outputs;
  return async (...call) => {
    let last: unknown;
    for await (const output of outputs(...call)) last = output;
    return last;
  };
}

function argumentsOf(input: unknown): Readonly<Record<string, unknown>> {
  const isPlain = Object.prototype.toString.call(input) === "[object Object]";
  return isPlain && !("toJSON" in (input as object)) ? (input as Record<string, unknown>) : { input };
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return Symbol.asyncIterator in Object(value);
}

/** An MCP tool does not throw when it fails. */
function isMcpError(result: unknown): boolean {
  return Object(result).isError === true;
}
