// Installs and loads transformers.js on demand, because it is too large to be a dependency of Lorica.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { makePrivateFolder } from "../../base/files.js";

const RUNTIME = "@huggingface/transformers";
const RUNTIME_VERSIONS = "^4.3.2";

export function runtimeFolder(home: string): string {
  return join(home, "embeddings");
}

/**
 * Looks only at the copy that setup installed. Node's normal module search could find one in an agent's
 * workspace.
 */
function hasRuntime(home: string): boolean {
  return existsSync(join(runtimeFolder(home), "node_modules", RUNTIME));
}

export function installRuntime(home: string, onStep: (step: string) => void): void {
  if (hasRuntime(home)) return;
  const folder = runtimeFolder(home);
  makePrivateFolder(folder);
  onStep(`installing ${RUNTIME} (about 500 MB) into ${folder}`);
  const flags = ["--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"];
  const { status, error } = spawnSync("npm", ["install", ...flags, `${RUNTIME}@${RUNTIME_VERSIONS}`], {
    cwd: folder,
    stdio: ["ignore", 2, 2],
    shell: process.platform === "win32",
  });
  if (status !== 0)
    throw new LoricaError(
      "EMBEDDINGS_UNAVAILABLE",
      `npm could not install ${RUNTIME}: ${errorMessage(error ?? `exit ${status}`)}`,
      "run lorica memory setup again",
    );
}

/**
 * Loads transformers.js. `Library` types the part that the caller uses. Models are downloaded only with
 * `mayFetch`.
 */
export function loadRuntime<Library>(home: string, mayFetch: boolean): Library {
  if (!hasRuntime(home)) throw new Error(`${RUNTIME} is not installed`);
  const library = createRequire(join(runtimeFolder(home), "setup.json"))(RUNTIME);
  Object.assign(library.env, { cacheDir: join(runtimeFolder(home), "models"), allowRemoteModels: mayFetch });
  return library;
}
