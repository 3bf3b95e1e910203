// Installs the package outside the checkout, and uses it. With --all, tries every install method on every Node.
import assert from "node:assert/strict";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { checkWithoutLauncher, useCommands, useLibrary, usePython, useSandbox } from "./job.mjs";
import { ROOT, run } from "./shell.mjs";
import { checkTarball, pack } from "./tarball.mjs";

/** @typedef {import("./shell.mjs").RunContext} RunContext */

const INSTALLED_BYTES_MAX = 150_000_000;
const AT_ONCE = 3; // Keeps two cores busy while one install waits.
const PEERS = join(ROOT, ".peers/installers");
const TOOLS = join(PEERS, "tools/node_modules/.bin");

/** The folders that each installer puts first on the PATH. */
const INSTALLERS = {
  "Node 20": [join(PEERS, "node20/bin")],
  "Node 22": [join(PEERS, "node22/bin")],
  "Node 24": [join(PEERS, "node24/bin")],
  "Node 24, npm 12": [TOOLS, join(PEERS, "node24/bin")],
};
const WAYS = /** @type {const} */ (["git URL", "tarball", "global", "no compiler"]);

/** @typedef {{ way: (typeof WAYS)[number], installer: keyof typeof INSTALLERS, python?: boolean }} Trial */

/** The default trials, which cover each method and each installer once. The slowest is first. @type {Trial[]} */
const DEFAULT_TRIALS = [
  { way: "git URL", installer: "Node 24" },
  { way: "global", installer: "Node 22", python: true },
  { way: "tarball", installer: "Node 24, npm 12" },
  { way: "no compiler", installer: "Node 20" }, // With code caches that another Node 20 may have made.
];
const ALL_TRIALS = WAYS.flatMap((way) =>
  Object.keys(INSTALLERS).map(
    (installer) => /** @type {Trial} */ ({ way, installer, python: way === "global" }),
  ),
);

// These variables are removed, so that nothing from `npm run` or the checkout can affect an install.
const EXCLUDED_VARIABLES = /^(LORICA_|NODE_PATH$|CC$|npm_(?!config_(cache|registry|userconfig)$))/;
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !EXCLUDED_VARIABLES.test(name)),
);
const SYSTEM = (process.env.PATH ?? "").split(":").filter((folder) => !folder.includes("node_modules"));

/** @param {string} cwd @param {string[]} path @returns {RunContext} */
function createContext(cwd, path) {
  mkdirSync(cwd, { recursive: true });
  return { cwd, env: { ...ENVIRONMENT, PATH: path.join(":") } };
}

/** Commits the working tree to a temporary repository, so that uncommitted changes are tested. Returns its URL.
 * @param {RunContext} context @returns {Promise<string>} */
async function commitSources(context) {
  const folder = join(context.cwd, "lorica.git");
  await run(context, ["git", "init", "--bare", folder]);
  appendFileSync(join(folder, "info/exclude"), "/node_modules\n/.peers\n"); // These may be symbolic links.
  const git = ["git", "--git-dir", folder, "--work-tree", ROOT];
  const settings = ["user.name=Check", "user.email=check@example.invalid", "commit.gpgsign=false"];
  await run(context, [...git, "add", "--all"]);
  await run(context, [...git, ...settings.flatMap((setting) => ["-c", setting]), "commit", "-m", "Install"]);
  return `git+${pathToFileURL(folder)}`;
}

/** Installs and uses the package, and returns its size on disk. @param {Trial} trial @param {string} folder
 * @param {{ tarball: string, gitUrl: string }} sources @returns {Promise<string>} */
async function runTrial({ way, installer, python }, folder, { tarball, gitUrl }) {
  const blocksScripts = installer === "Node 24, npm 12";
  const project = join(folder, way === "global" ? "lib" : "a project");
  const commands = way === "global" ? join(folder, "bin") : join(project, "node_modules/.bin");
  const system = way === "no compiler" ? [onlyShell(folder)] : SYSTEM;
  const installing = createContext(project, [commands, ...INSTALLERS[installer], ...system]);

  if (way !== "global") writeFileSync(join(project, "package.json"), "{}");
  await run(installing, [
    ...[
      "npm",
      "install",
      "--prefer-offline",
      "--no-audit",
      "--no-fund",
      way === "git URL" ? gitUrl : tarball,
    ],
    ...(way === "global" ? ["--global", "--prefix", folder] : []),
    ...(way === "git URL" && blocksScripts ? ["--allow-git=root"] : []),
  ]);
  assert.ok(existsSync(join(commands, "lorica")), "npm linked no command");

  const env = { ...installing.env, HOME: join(folder, "home"), LORICA_HOME: join(folder, "state") };
  const working = { cwd: join(folder, "workspace"), env };
  for (const path of [env.HOME, working.cwd]) mkdirSync(path);
  if (way === "no compiler") await checkWithoutLauncher(working);
  else {
    if (blocksScripts) await run(working, ["node", await checkWithoutLauncher(working)]);
    await useSandbox(working);
  }
  await useCommands(working);
  await useLibrary({ cwd: project, env });
  // This keeps the real HOME, where pip's settings are.
  if (python) await usePython({ ...working, env: { ...installing.env, LORICA_HOME: env.LORICA_HOME } });

  const { stdout } = await run(createContext(project, SYSTEM), [
    "du",
    "-s",
    "--block-size=1",
    "node_modules",
  ]);
  const bytes = Number.parseInt(stdout, 10);
  const size = `${(bytes / 1e6).toFixed(1)} MB`;
  assert.ok(bytes <= INSTALLED_BYTES_MAX, `it takes ${size} on disk, over ${INSTALLED_BYTES_MAX / 1e6} MB`);
  return size;
}

/** Makes a PATH folder that holds only `sh`, which npm needs. @param {string} folder @returns {string} */
function onlyShell(folder) {
  const bin = join(folder, "shell");
  mkdirSync(bin, { recursive: true });
  symlinkSync("/bin/sh", join(bin, "sh"));
  return bin;
}

/** @param {string} name @param {() => Promise<string>} check @returns {Promise<void>} */
async function report(name, check) {
  const start = performance.now();
  try {
    const found = await check();
    console.log(`ok      ${name}: ${found}, ${Math.round((performance.now() - start) / 1000)} s`);
  } catch (error) {
    console.error(`FAILED  ${name}:`, error);
    process.exitCode = 1;
  }
}

const { values: flags } = parseArgs({ options: { all: { type: "boolean" } } });
const scratch = mkdtempSync(join(tmpdir(), "lorica-install-"));
try {
  const packing = createContext(scratch, [...INSTALLERS["Node 24, npm 12"], ...SYSTEM]);
  const [tarball, gitUrl] = await Promise.all([pack(packing), commitSources(packing)]);
  const checks = (flags.all ? ALL_TRIALS : DEFAULT_TRIALS).map((trial, index) => async () => {
    const folder = join(scratch, String(index));
    await report(`${trial.way} on ${trial.installer}`, () => runTrial(trial, folder, { tarball, gitUrl }));
    rmSync(folder, { recursive: true, force: true });
  });
  checks.push(() => report("the tarball", () => checkTarball(packing, tarball)));
  const queue = checks.values();
  await Promise.all(
    Array.from({ length: AT_ONCE }, async () => {
      for (const check of queue) await check();
    }),
  );
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
