import type { CodingAgent } from "../model.js";
import { HOOKS } from "./conventions.js";

export const CODEX: CodingAgent = {
  name: HOOKS.host,
  hooks: HOOKS,
  loadAdapter: () => import("./adapter.js"),
  loadInstaller: () => import("./install.js"),
};
