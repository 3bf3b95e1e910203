// Writes V8's code cache next to each bundle that is named on the command line.
import { readFileSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

for (const bundle of process.argv.slice(2)) {
  setFlagsFromString("--no-lazy"); // Otherwise only the outermost function would be compiled.
  const script = new Script(readFileSync(bundle, "utf8"));
  setFlagsFromString("--lazy"); // V8 accepts a cache only under the flags that it was saved with.
  writeFileSync(bundle.replace(/\.cjs$/, ".cache"), script.createCachedData());
}
