// What the warden starts outside a sandbox must not be an agent's to change.

import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { entryAt, isWithin, tracePath } from "../../base/paths.js";
import { readPart } from "../../base/streams.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { wasWritable } from "../../policy/constitution/store.js";

export interface Exposure {
  /** Whether an agent can write at that real path now, or once could. */
  isExposed(path: string): boolean;
}

/** Counts the constitution's servers too, since they write on the agent's word. */
export function exposureOf(home: string, writable: readonly string[], { servers }: Constitution): Exposure {
  const folders = [...writable, ...Object.values(servers).flatMap(({ write }) => write)].map(
    (path) => tracePath(path).real,
  );
  return { isExposed: (path) => folders.some((folder) => isWithin(path, folder)) || wasWritable(home, path) };
}

export function leadsThroughExposed(path: string, exposure: Exposure): boolean {
  const { real, links } = tracePath(path);
  return [real, ...links.map((link) => link.path)].some((step) => exposure.isExposed(step));
}

export function onPath(name: string): string[] {
  const candidates = isAbsolute(name)
    ? [name]
    : (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  return candidates.filter((path) => isAbsolute(path) && existsSync(path));
}

/** PATH often leads through a workspace, as with node_modules/.bin. */
export function trustedProgram(name: string, exposure: Exposure): string | undefined {
  return onPath(name).find((path) => !leadsThroughExposed(path, exposure));
}

export function trustedGit(exposure: Exposure): string | undefined {
  return trustedProgram("git", exposure) ?? ["/usr/bin/git"].find(existsSync);
}

/** The command with its program's full path. Throws if that, its interpreter or a path among its arguments is exposed. */
export function trustedCommand(
  key: string,
  [name = "", ...args]: readonly string[],
  exposure: Exposure,
): string[] {
  const program = trustedProgram(name, exposure) ?? onPath(name)[0];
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

/** The absolute paths among the arguments, or within one, as in `--config=/etc/a` or a shell's script. */
export function pathsNamedIn(args: readonly string[]): string[] {
  const within = (argument: string): string[] => argument.match(/(?<![\w:/.])\/[^\s'";|&<>()]+/g) ?? [];
  return args.flatMap((argument) =>
    isAbsolute(argument) && existsSync(argument) ? argument : within(argument),
  );
}

/** What follows a script's `#!`, up to the line feed. */
export function shebangOf(program: string): string | undefined {
  if (!entryAt(tracePath(program).real)?.isFile()) return undefined;
  return /^#!([^\n]*)/.exec(readPart(program, 256).toString())?.[1];
}

function interpreterOf(program: string): string[] {
  return shebangOf(program)?.trim().split(/\s+/) ?? [];
}

export function trustedSearchPath(path: string, exposure: Exposure): string {
  return path
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !leadsThroughExposed(folder, exposure))
    .join(delimiter);
}

/** The user's, without the variables through which a program could load what an agent wrote. */
export function trustedEnvironment(exposure: Exposure): NodeJS.ProcessEnv {
  const isSafe = (value = ""): boolean =>
    !value.match(/\/[^\s:'"=]*/g)?.some((path) => leadsThroughExposed(path, exposure));
  const safe = Object.entries(process.env).filter(([, value]) => isSafe(value));
  return {
    ...Object.fromEntries(safe),
    PATH: trustedSearchPath(process.env.PATH ?? "", exposure) || "/usr/bin:/bin",
  };
}
