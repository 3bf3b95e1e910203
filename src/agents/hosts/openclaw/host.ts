import type { Host } from "../model.js";

/** OpenClaw has no hook commands and no profile. It loads Lorica as a plugin (see plugin.ts). */
export const OPENCLAW: Host = {
  name: "openclaw",
  loadInstaller: () => import("./install.js"),
};
