#!/usr/bin/env node
// Becomes dist/bin/lorica.cjs. It starts the bundle from V8's code cache, which saves parsing it at every run.
// V8 passes over a cache that another version made.
const [, , command, host] = process.argv;

if (command !== "hook" || !require(`${__dirname}/relay.cjs`).relayHook(host)) {
  const { readFileSync } = require("node:fs");
  const { join } = require("node:path");
  const { Script } = require("node:vm");

  const filename = join(__dirname, "bundle.cjs");
  const cachedData = readFileSync(join(__dirname, "bundle.cache"));
  new Script(readFileSync(filename, "utf8"), { filename, cachedData }).runInThisContext()(
    require,
    __filename,
  );
}
