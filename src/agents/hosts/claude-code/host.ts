import type { CodingAgent } from "../model.js";
import { HOOKS, userFiles } from "./conventions.js";

export const CLAUDE_CODE: CodingAgent = {
  name: HOOKS.host,
  program: "claude",
  programPattern: /^claude(?:-code)?(?:\.exe|@.*)?$/,
  hooks: HOOKS,
  userFiles,
  loadProfile: () => import("./profile.js"),
  loadInstaller: () => import("./install.js"),
};
