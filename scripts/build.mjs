// Compiles the library, then bundles the command as one CommonJS file: Node takes longer to load a few
// dozen ES modules than Lorica takes to build a sandbox. What a command does not need still never runs.
import { execSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Script } from "node:vm";
import { buildSync } from "esbuild";

const COMMAND = "dist/bin/lorica.cjs"; // As deep as the modules that it holds, so their relative URLs still lead the same way.
const BUNDLE = "dist/bin/bundle.cjs";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
buildSync({
  entryPoints: ["dist/cli/index.js"],
  outfile: BUNDLE,
  bundle: true,
  format: "cjs",
  platform: "node",
  packages: "external",
  external: ["./dist/memory/ipld.js"],
  supported: { "dynamic-import": false },
  banner: {
    js: '(function (require, __filename) {\n"use strict";\nconst bundleUrl = require("node:url").pathToFileURL(__filename).href;',
  },
  footer: { js: "})" },
  define: { "import.meta.url": "bundleUrl" },
});
buildSync({
  entryPoints: ["scripts/command.cjs"],
  outfile: COMMAND,
  define: { "import.meta.url": JSON.stringify("file:///") }, // Only code that the relay leaves out asks.
  bundle: true,
  format: "cjs",
  platform: "node",
  packages: "external",
});
// esbuild leaves other scripts in regular expressions as they are, and one such letter makes the file slow to read.
const ascii = readFileSync(BUNDLE, "utf8").replace(
  /[\u0080-\uffff]/g,
  (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
);
writeFileSync(BUNDLE, ascii);
writeFileSync("dist/bin/bundle.cache", new Script(ascii).createCachedData());
chmodSync(COMMAND, 0o755);
