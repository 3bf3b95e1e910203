import type { CodingAgent } from "../model.js";
import { HOOKS, userFiles } from "./conventions.js";

export const CODEX: CodingAgent = {
  name: HOOKS.host,
  program: "codex",
  programPattern: /^codex(?:@.*)?$/,
  hooks: HOOKS,
  userFiles,
  loadProfile: () => import("./profile.js"),
  loadInstaller: () => import("./install.js"),
};
