import type { CodingAgent } from "../model.js";
import { HOOKS } from "./conventions.js";

export const CLAUDE_CODE: CodingAgent = {
  name: HOOKS.host,
  hooks: HOOKS,
  loadAdapter: () => import("./adapter.js"),
  loadInstaller: () => import("./install.js"),
};
