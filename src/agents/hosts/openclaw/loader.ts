// The one file that is installed into OpenClaw, which runs a plugin from a copy that it makes of the plugin's whole
// package. Lorica must run from where it lies, so this imports nothing of it, and requires it by its path.
import { createRequire } from "node:module";
import type { PluginApi } from "./api.js";

export default {
  id: "lorica",
  name: "Lorica",
  kind: "memory",
  register(api: PluginApi): void {
    try {
      const { root, folder } = createRequire(import.meta.url)("./package.json").lorica;
      // Only the package's folder is stored, so the plugin keeps working when an upgrade moves files within it.
      createRequire(`${root}/package.json`)("lorica/openclaw").register(api, folder);
    } catch (error) {
      // OpenClaw would go on without a plugin that throws, and so without a gate.
      const [cause] = String(error).split("\n");
      const blockReason = `Lorica did not load, so no tool may run (${cause}). The user must run: lorica hook install openclaw`;
      api.logger.warn(blockReason);
      api.on("before_tool_call", async () => ({ block: true, blockReason }));
    }
  },
};
