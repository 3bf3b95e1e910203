import { statSync } from "node:fs";
import { resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import type { RunSpec } from "../../../sandbox/boundary/model.js";
import { createExposure, leadsThroughExposed } from "../../../sandbox/boundary/trusted-programs.js";
import type { AgentOptions } from "../model.js";
import type { Decider } from "./decider.js";
import { LocalDecider } from "./local.js";
import { servedDecider } from "./served.js";

/**
 * Connects to a served model, or loads a local one. A local model runs outside any sandbox, so a folder that
 * an agent can write is refused.
 */
export async function loadDecider(
  { home, constitution }: RunSpec,
  model: AgentOptions["model"],
  isMasked: boolean,
  onNote: (note: string) => void,
): Promise<Decider> {
  if (typeof model !== "object" || model === null || "local" in model === "server" in model)
    throw new LoricaError("USAGE", "`model` must be { local } or { server, url }");
  if ("server" in model) return servedDecider(model);
  const isFolder = statSync(model.local, { throwIfNoEntry: false })?.isDirectory();
  if (isFolder && leadsThroughExposed(resolve(model.local), createExposure(home, [], constitution)))
    throw new LoricaError(
      "COMMAND_REFUSED",
      `the model would be loaded from ${resolve(model.local)}, which an agent can write`,
      "keep models where no run can write; if you meant the model on the Hub, remove that folder",
    );
  if (!isFolder) onNote(`${model.local} will be downloaded from the Hugging Face Hub, unless it is cached`);
  return LocalDecider.load(
    home,
    { ...model, local: isFolder ? resolve(model.local) : model.local },
    isMasked,
  );
}
