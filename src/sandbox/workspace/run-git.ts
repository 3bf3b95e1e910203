import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { entryAt } from "../../base/paths.js";

const TIMEOUT_MS = 30_000;
const OUTPUT_BYTES_MAX = 512 << 20;

/** Switches off the ways in which a plumbing command starts another program or reaches the network. */
const SAFE_SETTINGS = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never"];
const SAFE_VARIABLES = {
  GIT_ALLOW_PROTOCOL: "",
  GIT_NO_LAZY_FETCH: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "1",
};
/** These would point git at another repository than the one at `folder`. */
const LOCATING_VARIABLE =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|\w+_PATHSPECS)$/;

export interface GitOptions {
  readonly input?: string | undefined;
  /** When to give up, on the clock of `performance.now`. */
  readonly deadlineMs?: number | undefined;
  readonly variables?: Readonly<Record<string, string>>;
}

/**
 * Runs git outside the sandbox, in a repository that an agent may have written. Returns its output, or
 * nothing if it failed.
 *
 * `git` must be a program that no agent could write. Use only commands that write nothing and compare no file's content:
 * `status` and `diff` run the user's filters, which may be scripts in the workspace, and look into nested
 * repositories, whose config is the agent's. The answer is only as true as the repository is.
 */
export function runGit(
  git: string,
  folder: string,
  args: readonly string[],
  { input, deadlineMs = performance.now() + TIMEOUT_MS, variables }: GitOptions = {},
): Buffer | undefined {
  const timeout = Math.ceil(deadlineMs - performance.now());
  if (timeout <= 0) return undefined;
  // Git would pass over a repository that an agent has broken, and find another. Naming it also skips git's check
  // of its owner, so another user's is left for git to find and refuse.
  const gitFolder = entryAt(join(folder, ".git"))?.uid === process.getuid?.() && {
    GIT_DIR: join(folder, ".git"),
  };
  const inherited = Object.entries(process.env).filter(([name]) => !LOCATING_VARIABLE.test(name));
  const { status, stdout } = spawnSync(
    git,
    [...SAFE_SETTINGS.flatMap((setting) => ["-c", setting]), ...args],
    {
      cwd: folder,
      env: { ...Object.fromEntries(inherited), ...SAFE_VARIABLES, ...gitFolder, ...variables },
      input,
      timeout,
      maxBuffer: OUTPUT_BYTES_MAX,
    },
  );
  return status === 0 ? stdout : undefined;
}
