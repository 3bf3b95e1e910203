// Compiles the library, then bundles the command as CommonJS: Node takes longer to load a few dozen
// modules than Lorica takes to build a sandbox. What a command does not need still never runs.
import { execFileSync, execSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { buildSync } from "esbuild";
import { nodeBuild } from "./node-build.cjs";

const BIN = "dist/bin"; // As deep as the modules that it holds, so their relative URLs still lead the same way.
const COMMAND = `${BIN}/lorica.cjs`;
const NODE = /** @type {const} */ ({ bundle: true, format: "cjs", platform: "node" });

/** The libraries that common commands load. Each group is one bundle, read when it is first needed. */
const LIBRARIES = {
  commander: ["commander"],
  mcp: ["@modelcontextprotocol/client", "@modelcontextprotocol/server", "@modelcontextprotocol/server/stdio"],
  noble: ["@noble/post-quantum/hybrid.js"],
  text: ["@scure/base", "@toon-format/toon", "fastest-levenshtein", "stemmer"],
  yaml: ["yaml"],
  zod: ["zod"],
};

/**
 * Writes a bundle in the form that command.cjs starts, and returns the files that went into it.
 * @param {string} name @param {import("esbuild").BuildOptions} options @returns {string[]}
 */
function writeBundle(name, options) {
  const outfile = `${BIN}/${name}.cjs`;
  const { metafile } = buildSync({
    ...NODE,
    ...options,
    outfile,
    metafile: true,
    // To keep the install small. Node prints a whole line with an uncaught error, so lines stay short.
    minifyWhitespace: true,
    lineLimit: 200,
    supported: { "dynamic-import": false },
    banner: {
      js: '(function (require, __filename) {\n"use strict";\nconst module = {}, bundleUrl = require("node:url").pathToFileURL(__filename).href;',
    },
    footer: { js: "return module.exports;\n})" },
    define: { "import.meta.url": "bundleUrl" },
  });
  // esbuild leaves other scripts in regular expressions as they are, and one such letter makes the file slow to read.
  const ascii = readFileSync(outfile, "utf8").replace(
    /[\u0080-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  writeFileSync(outfile, ascii);
  return Object.keys(metafile.inputs);
}

/** @param {string} name @param {string[]} specifiers @returns {string[]} */
function writeLibrary(name, specifiers) {
  const loaders = specifiers.map((specifier) => `"${specifier}": () => require("${specifier}")`);
  const stdin = { contents: `module.exports = { ${loaders} };`, resolveDir: "." };
  // These are second copies, made only for speed, so they need not be readable.
  return writeBundle(name, { stdin, minify: true, keepNames: true });
}

/** Writes a page's script and style sheet, and returns the files that went into them. @param {string} name @returns {string[]} */
function writePage(name) {
  const { metafile } = buildSync({
    entryPoints: [`src/ui/web/${name}/main.tsx`],
    outfile: `dist/web/${name}.js`,
    bundle: true,
    metafile: true,
    target: ["chrome123", "firefox120", "safari17.5"],
  });
  // A page that travels as one file takes them along.
  writeFileSync(`dist/web/${name}.licences.txt`, licencesOf(Object.keys(metafile.inputs)));
  return Object.keys(metafile.inputs);
}

/**
 * Bundles a part of a package that is too large to be a dependency, and returns the files that went into it.
 * @param {string} name @param {string} specifier @returns {string[]}
 */
function writePart(name, specifier) {
  const { metafile } = buildSync({
    ...NODE,
    entryPoints: [specifier],
    outfile: `${BIN}/${name}.cjs`,
    metafile: true,
    minify: true,
    lineLimit: 200,
  });
  return Object.keys(metafile.inputs);
}

/** Checks the built-in profiles, and stores them in the form that a run reads. @returns {Promise<void>} */
async function writeProfiles() {
  const { parseProfile } = await import("../dist/agents/hosts/profile/parse.js");
  const { DEFINITIONS_FILE, PROGRAMS_FILE } = await import("../dist/agents/hosts/profile/built-in.js");
  const definitions = readdirSync("profiles")
    .filter((name) => name.endsWith(".yaml"))
    .sort()
    .map((name) => `profiles/${name}`)
    .map((path) => parseProfile({ path, realPath: path, text: readFileSync(path, "utf8") }));
  mkdirSync(dirname(DEFINITIONS_FILE));
  writeFileSync(DEFINITIONS_FILE, JSON.stringify(definitions));
  const programs = definitions.map(({ profile, programs }) => [profile, programs]);
  writeFileSync(PROGRAMS_FILE, JSON.stringify(Object.fromEntries(programs)));
}

/** Keeps out of the package each declaration that no export leads to. The checks still read them all. @returns {void} */
function ignoreInternalTypes() {
  /** @type {{ exports: Record<string, { types?: string }> }} */
  const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
  const entries = Object.values(exports).flatMap(({ types }) => types ?? []);
  const listed = execSync(`tsc --listFilesOnly --ignoreConfig --module nodenext ${entries.join(" ")}`, {
    encoding: "utf8",
  });
  const needed = new Set(listed.split(/\r?\n/).map((path) => resolve(path)));
  const internal = readdirSync("dist", { recursive: true, encoding: "utf8" }).filter(
    (name) => name.endsWith(".d.ts") && !needed.has(resolve("dist", name)),
  );
  writeFileSync(
    "dist/.npmignore",
    internal
      .sort()
      .map((name) => `/${name.replaceAll(sep, "/")}\n`)
      .join(""),
  );
}

/** The licences of the packages that `files` belong to, which must go with every copy. @param {string[]} files @returns {string} */
function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const texts = [...folders].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} has no licence file, so it cannot be bundled`);
    return `# ${name} ${version}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
  });
  return texts.join("\n");
}

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
ignoreInternalTypes();
await writeProfiles();
writeBundle("bundle", {
  entryPoints: ["dist/ui/cli/main.js"],
  packages: "external",
  external: ["./dist/memory/ipld.js"],
  // Nearly every command decodes records, and needs only a small part of this library.
  alias: { "zod/mini": "./node_modules/zod/mini/index.js" },
});
const libraries = Object.entries(LIBRARIES);
const copied = libraries.flatMap(([name, specifiers]) => writeLibrary(name, specifiers));
const inPages = readdirSync("src/ui/web")
  .filter((name) => existsSync(`src/ui/web/${name}/main.tsx`))
  .flatMap(writePage);
const inParts = [
  ...writePart("cl100k", "gpt-tokenizer/encoding/cl100k_base"), // The one encoding that `agent metrics` counts in.
  ...writePart("prices", "@pydantic/genai-prices"), // The package holds three copies of its data.
];
writeFileSync(`${BIN}/LICENSES.txt`, licencesOf([...copied, ...inPages, ...inParts]));

// The caches are code that a TPM's quote covers. With a fixed seed, two builds of one source give the same bytes.
const bundles = ["bundle", ...Object.keys(LIBRARIES)].map((name) => `${BIN}/${name}.cjs`);
execFileSync(process.execPath, ["--random-seed=1", "scripts/code-caches.mjs", ...bundles], {
  stdio: "inherit",
});

const { CODING_AGENTS, hostNames } = await import("../dist/agents/hosts/hosts.js");
const bundleOf = libraries.flatMap(([name, specifiers]) => specifiers.map((specifier) => [specifier, name]));
buildSync({
  ...NODE,
  entryPoints: ["scripts/command.cjs"],
  outfile: COMMAND,
  packages: "external",
  define: {
    "import.meta.url": JSON.stringify("file:///"), // Only code that the relay leaves out asks.
    "process.env.HOOK_HOSTS": JSON.stringify(hostNames(CODING_AGENTS).join(" ")),
    "process.env.CACHES_NODE_BUILD": JSON.stringify(nodeBuild()),
    "process.env.BUNDLED_IMPORTS": JSON.stringify(JSON.stringify(Object.fromEntries(bundleOf))),
  },
});
chmodSync(COMMAND, 0o755);
