#!/usr/bin/env node
// The source of dist/bin/lorica.cjs, the `lorica` command. The build inlines the hook relay, so that a hook can
// reach a running warden without loading anything else. Every other command is loaded from the bundles, using
// V8's code caches to avoid compiling them on each run.
const [, , command, host = ""] = process.argv;
// The build fills this in. Importing the table of hosts would pull every host's code into this file.
const isHook = command === "hook" && /** @type {string} */ (process.env.HOOK_HOSTS).split(" ").includes(host);

if (!isHook || !require("../dist/agents/hosts/hooks/relay.js").relayHook(host)) {
  const { readFileSync } = require("node:fs");
  const { join } = require("node:path");
  const { Script } = require("node:vm");

  /** The bundle that holds each import. The build fills this in. @type {Record<string, string>} */
  const bundleOf = JSON.parse(/** @type {string} */ (process.env.BUNDLED_IMPORTS));
  const isCacheUsable = require("./node-build.cjs").nodeBuild() === process.env.CACHES_NODE_BUILD;
  /** @type {Record<string, Record<string, () => unknown>>} */
  const started = {};

  /** @param {string} name @returns {Record<string, () => unknown>} */
  const start = (name) => {
    const filename = join(__dirname, `${name}.cjs`);
    const cachedData = isCacheUsable ? readFileSync(join(__dirname, `${name}.cache`)) : undefined;
    const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
    return script.runInThisContext()(load, __filename);
  };

  /** @param {string} specifier @returns {unknown} */
  const load = (specifier) => {
    const name = bundleOf[specifier];
    if (!name) return require(specifier);
    started[name] ??= start(name);
    return started[name][specifier]?.();
  };

  start("bundle");
}
