import { errorMessage } from "../../../base/errors.js";
import { HostLine, type HostOptions } from "../../../warden/client/host-line.js";
import { type MemoryScope, Recollection } from "./memory.js";
import { gateModel } from "./model.js";
import type { AnyModel } from "./sdk.js";
import { type EffectsOf, gateTools } from "./tools.js";

export interface LoricaOptions extends HostOptions {
  /** Hears why a recall or a save failed. The call goes on without it. Default: a process warning. */
  onMemoryError?(error: unknown): void;
}

export interface Lorica {
  /**
   * The same model, with each call gated and sealed. A refused call throws code `CALL_REFUSED`.
   * Memory is off unless asked for: `true` uses all of the agent's, and `{ session }` only that session's.
   */
  model<Model extends AnyModel>(model: Model, options?: { readonly memory?: MemoryScope | undefined }): Model;
  /** The same tools, with each `execute` gated and sealed. A refusal reaches the model as the tool's error. */
  tools<Tools extends Readonly<Record<string, object>>>(
    tools: Tools,
    options?: { readonly effects?: EffectsOf<NoInfer<Tools>> | undefined },
  ): Tools;
  /** Ends the run now. Otherwise it ends with the program. */
  close(): Promise<void>;
}

/** Make one for the whole program: outside `lorica run`, each has a process, a run and budgets of its own. */
export function createLorica({ onMemoryError = warn, ...options }: LoricaOptions = {}): Lorica {
  const line = new HostLine("ai-sdk", options);
  const recollection = new Recollection(line, onMemoryError);
  return {
    model: (model, { memory = false } = {}) => gateModel(line, model, recollection.within(memory)),
    tools: (tools, { effects = {} } = {}) => gateTools(line, tools, effects),
    close: () => line.close(),
  };
}

function warn(error: unknown): void {
  process.emitWarning(`Lorica's memory failed, and the call went on: ${errorMessage(error)}`);
}
