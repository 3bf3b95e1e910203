// The entry point of `lorica/ai`: wraps the models and tools of Vercel's AI SDK so that each call passes the
// gate.
import { errorMessage } from "../../../base/errors.js";
import { HostClient, type HostOptions } from "../../../warden/client/host-client.js";
import { type MemoryScope, SharedMemory } from "./memory.js";
import { gateModel } from "./model.js";
import type { AnyModel } from "./sdk.js";
import { type EffectsOf, gateTools } from "./tools.js";

export interface LoricaOptions extends HostOptions {
  /**
   * Called when a recall or a save fails. The model call continues without it. Default: a process warning.
   */
  onMemoryError?(error: unknown): void;
}

export interface Lorica {
  /**
   * Wraps a model so that each call is gated and sealed. A refused call throws with the code `CALL_REFUSED`.
   * Memory is off by default: `true` uses all of the agent's memory, and `{ session }` only that session's.
   */
  model<Model extends AnyModel>(model: Model, options?: { readonly memory?: MemoryScope | undefined }): Model;
  /** Wraps tools so that each `execute` is gated and sealed. The model sees a refusal as the tool's error. */
  tools<Tools extends Readonly<Record<string, object>>>(
    tools: Tools,
    options?: { readonly effects?: EffectsOf<NoInfer<Tools>> | undefined },
  ): Tools;
  /** Ends the run now. Otherwise it ends with the program. */
  close(): Promise<void>;
}

/**
 * Create one instance for the whole program. Outside `lorica run`, each instance starts a process and has its
 * own run and budgets.
 */
export function createLorica({ onMemoryError = warn, ...options }: LoricaOptions = {}): Lorica {
  const client = new HostClient("ai-sdk", options);
  const memories = new SharedMemory(client, onMemoryError);
  return {
    model: (model, { memory = false } = {}) => gateModel(client, model, memories.forScope(memory)),
    tools: (tools, { effects = {} } = {}) => gateTools(client, tools, effects),
    close: () => client.close(),
  };
}

function warn(error: unknown): void {
  process.emitWarning(`Lorica's memory failed, so the call continued without it: ${errorMessage(error)}`);
}
