// Compiles the library, then bundles the command: Node takes longer to load a hundred small modules
// than Lorica takes to build a sandbox.
import { execSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
buildSync({
  entryPoints: { lorica: "dist/cli/index.js" },
  outdir: "dist/bin", // As deep as the modules that it holds, so their relative URLs still lead the same way.
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  packages: "external",
});
chmodSync("dist/bin/lorica.js", 0o755);
