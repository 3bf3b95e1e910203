#!/usr/bin/env node
// Becomes dist/bin/lorica.cjs, with the hooks' relay in it. It starts all else from V8's code cache of the bundle,
// which saves parsing that at every run. V8 passes over a cache that another version made.
const [, , command, host] = process.argv;

if (command !== "hook" || !require("../dist/adapters/hooks/relay.js").relayHook(host)) {
  const { readFileSync } = require("node:fs");
  const { join } = require("node:path");
  const { Script } = require("node:vm");

  const filename = join(__dirname, "bundle.cjs");
  const cachedData = readFileSync(join(__dirname, "bundle.cache"));
  new Script(readFileSync(filename, "latin1"), { filename, cachedData }).runInThisContext()(
    require,
    __filename,
  );
}
