// Compiles the library, then bundles the command as one CommonJS file: Node takes longer to load a few
// dozen ES modules than Lorica takes to build a sandbox. What a command does not need still never runs.
import { execSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

const COMMAND = "dist/bin/lorica.cjs"; // As deep as the modules that it holds, so their relative URLs still lead the same way.

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
buildSync({
  entryPoints: ["dist/cli/index.js"],
  outfile: COMMAND,
  bundle: true,
  format: "cjs",
  platform: "node",
  packages: "external",
  external: ["./dist/memory/ipld.js"],
  supported: { "dynamic-import": false },
  banner: { js: '"use strict";\nconst bundleUrl = require("node:url").pathToFileURL(__filename).href;' },
  define: { "import.meta.url": "bundleUrl" },
});
chmodSync(COMMAND, 0o755);
