// Identifies the running Node build. V8 accepts a code cache from any Node with the same V8 version, but can crash
// on one that another build made.
const { statSync } = require("node:fs");

/** @returns {string} */
exports.nodeBuild = () =>
  [
    process.version,
    process.platform,
    process.arch,
    statSync(process.execPath, { throwIfNoEntry: false })?.size,
  ].join(" ");
