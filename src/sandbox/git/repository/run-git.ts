import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { errorCode } from "../../../base/errors.js";
import { tryLstat } from "../../../base/paths.js";

const TIMEOUT_MS = 30_000;
const OUTPUT_BYTES_MAX = 512 << 20;

/** Disables the ways in which a plumbing command could start another program or use the network. */
const SAFE_SETTINGS = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never"];
const SAFE_VARIABLES = {
  GIT_ALLOW_PROTOCOL: "",
  GIT_GRAFT_FILE: "/dev/null/none",
  GIT_NO_LAZY_FETCH: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_LITERAL_PATHSPECS: "1",
};
/** Variables that are not inherited, because they would point git at other repositories or files. */
const LOCATING_VARIABLE =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|\w+_PATHSPECS)$/;

export interface GitOptions {
  readonly input?: string | Buffer | undefined;
  /** When to give up, as a `performance.now()` time. */
  readonly deadlineMs?: number | undefined;
  /** A variable that is set to undefined is not inherited. */
  readonly variables?: Readonly<Record<string, string | undefined>>;
  readonly outputBytesMax?: number;
  /** An exit code other than 0 that is no failure. */
  readonly otherCode?: number | undefined;
  /** Receives the reason if git fails. The text may come from the repository. */
  readonly onFailure?: (reason: string) => void;
}

/**
 * Runs git outside the sandbox, in a repository that an agent may have written. Returns its output, or
 * undefined if it failed or timed out.
 *
 * None of the agent's code runs, provided that the caller follows two rules:
 * - `git` must be an executable that no agent could write.
 * - The command must not write to the work tree or compare file contents. `status` and `diff`, for example, run the
 *   user's filters, which may be scripts in the workspace, and enter nested repositories, whose config the
 *   agent controls.
 *
 * The output is only as trustworthy as the repository.
 */
export function runGit(
  git: string,
  folder: string,
  args: readonly string[],
  {
    input,
    deadlineMs = performance.now() + TIMEOUT_MS,
    variables,
    otherCode = 0,
    outputBytesMax = OUTPUT_BYTES_MAX,
    onFailure,
  }: GitOptions = {},
): Buffer | undefined {
  const timeout = Math.ceil(deadlineMs - performance.now());
  if (timeout <= 0) return undefined;
  // Without GIT_DIR, git would skip a repository that an agent has broken and use one further up. But GIT_DIR
  // also disables git's ownership check, so it is not set for another user's repository, which git should
  // refuse.
  const gitFolder = tryLstat(join(folder, ".git"))?.uid === process.getuid?.() && {
    GIT_DIR: join(folder, ".git"),
  };
  const inherited = Object.entries(process.env).filter(([name]) => !LOCATING_VARIABLE.test(name));
  const { status, stdout, stderr, error } = spawnSync(
    git,
    [...SAFE_SETTINGS.flatMap((setting) => ["-c", setting]), ...args],
    {
      cwd: folder,
      env: { ...Object.fromEntries(inherited), ...SAFE_VARIABLES, ...gitFolder, ...variables },
      input,
      timeout,
      maxBuffer: outputBytesMax,
    },
  );
  if (status === 0 || status === otherCode) return stdout;
  const reason = errorCode(error) === "ENOBUFS" ? "its output is too large" : error?.message;
  onFailure?.(stderr?.toString().trim() || (reason ?? "git failed"));
  return undefined;
}
