// V8 accepts a code cache from any Node with its own version of V8, and can crash on one from another build.
const { statSync } = require("node:fs");

/** @returns {string} */
exports.nodeBuild = () =>
  [
    process.version,
    process.platform,
    process.arch,
    statSync(process.execPath, { throwIfNoEntry: false })?.size,
  ].join(" ");
