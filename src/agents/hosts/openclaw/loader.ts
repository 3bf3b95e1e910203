// The only code that is installed into OpenClaw. OpenClaw runs a plugin from a copy of its whole package, but
// Lorica must run from where it is installed. So this file imports nothing of Lorica, and loads it by path.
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
      // Fail closed. If this threw, OpenClaw would continue without the plugin, and so without a gate.
      const [cause] = String(error).split("\n");
      const blockReason = `Lorica did not load, so no tool may run (${cause}). The user must run: lorica hook install openclaw`;
      api.logger.warn(blockReason);
      api.on("before_tool_call", async () => ({ block: true, blockReason }));
    }
  },
};
