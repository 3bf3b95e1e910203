// Chooses the programs, arguments and environment for what the warden runs outside a sandbox. None may come
// from a path that an agent can write or once could (an "exposed" path), or the agent could run code
// unconfined.

import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { readFileRange } from "../../base/streams.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { wasWritable } from "../../policy/constitution/store.js";

export interface Exposure {
  /** True if an agent can write to this real path now, or could in an earlier run. */
  isExposed(path: string): boolean;
}

/**
 * Also counts the paths that the constitution's MCP servers can write, since they write at the agent's
 * request.
 */
export function createExposure(
  home: string,
  writable: readonly string[],
  { servers }: Constitution,
): Exposure {
  const folders = [...writable, ...Object.values(servers).flatMap(({ write }) => write)].map(
    (path) => tracePath(path).real,
  );
  return { isExposed: (path) => folders.some((folder) => isWithin(path, folder)) || wasWritable(home, path) };
}

/** True if the target of `path`, or any link on the way to it, is exposed. */
export function leadsThroughExposed(path: string, exposure: Exposure): boolean {
  const { real, links } = tracePath(path);
  return [real, ...links.map((link) => link.path)].some((step) => exposure.isExposed(step));
}

/** Lists every existing match for a program name on PATH, in order. An absolute name matches only itself. */
export function findOnPath(name: string): string[] {
  const candidates = isAbsolute(name)
    ? [name]
    : (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  return candidates.filter((path) => isAbsolute(path) && existsSync(path));
}

/** Finds the first match on PATH that is not exposed. PATH often includes a workspace's node_modules/.bin. */
export function findTrustedProgram(name: string, exposure: Exposure): string | undefined {
  return findOnPath(name).find((path) => !leadsThroughExposed(path, exposure));
}

export function findTrustedGit(exposure: Exposure): string | undefined {
  return findTrustedProgram("git", exposure) ?? ["/usr/bin/git"].find(existsSync);
}

/**
 * Returns the command with its program's full path. Throws if the program, its interpreter or a path among
 * the arguments is exposed. `key` names the setting in the error.
 */
export function requireTrustedCommand(
  key: string,
  [name = "", ...args]: readonly string[],
  exposure: Exposure,
): string[] {
  const program = findTrustedProgram(name, exposure) ?? findOnPath(name)[0];
  if (!program)
    throw new LoricaError(
      "COMMAND_REFUSED",
      `${key}: ${name} was not found`,
      "install it, or give its full path",
    );
  const exposed = [program, ...interpreterOf(program), ...pathsNamedIn(args)].find(
    (path) => isAbsolute(path) && leadsThroughExposed(path, exposure),
  );
  if (!exposed) return [program, ...args];
  throw new LoricaError(
    "COMMAND_REFUSED",
    `${key} would run outside the sandbox, and an agent can write ${exposed}`,
    "keep the command, and the files that it names, where no run can write",
  );
}

/**
 * Finds the absolute paths among the arguments, and inside them, as in `--config=/etc/a` or a shell script.
 */
export function pathsNamedIn(args: readonly string[]): string[] {
  const within = (argument: string): string[] => argument.match(/(?<![\w:/.])\/[^\s'";|&<>()]+/g) ?? [];
  return args.flatMap((argument) =>
    isAbsolute(argument) && existsSync(argument) ? argument : within(argument),
  );
}

/** Returns what follows a script's `#!`, up to the line feed. */
export function readShebang(program: string): string | undefined {
  if (!tryLstat(tracePath(program).real)?.isFile()) return undefined;
  return /^#!([^\n]*)/.exec(readFileRange(program, 256).toString())?.[1];
}

function interpreterOf(program: string): string[] {
  return readShebang(program)?.trim().split(/\s+/) ?? [];
}

/** Removes the relative and the exposed folders from a PATH value. */
export function trustedSearchPath(path: string, exposure: Exposure): string {
  return path
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !leadsThroughExposed(folder, exposure))
    .join(delimiter);
}

/** The user's environment, without the variables through which a program could load what an agent wrote. */
export function trustedEnvironment(exposure: Exposure): NodeJS.ProcessEnv {
  const isSafe = (value = ""): boolean =>
    !value.match(/\/[^\s:'"=]*/g)?.some((path) => leadsThroughExposed(path, exposure));
  const safe = Object.entries(process.env).filter(([, value]) => isSafe(value));
  return {
    ...Object.fromEntries(safe),
    PATH: trustedSearchPath(process.env.PATH ?? "", exposure) || "/usr/bin:/bin",
  };
}
