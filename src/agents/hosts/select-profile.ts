// Chooses the profile of a run. A run without one loads nothing of the engine.
import { LoricaError } from "../../base/errors.js";
import type { HostProfile } from "../../sandbox/profile/model.js";
import type { ProfileRequest } from "./model.js";
import { builtInNames, builtInPrograms, findBuiltInProfile, programNamedBy } from "./profile/built-in.js";

interface ProfileChoice extends ProfileRequest {
  /** The value of `--profile`: a built-in name, a file, or `none`. By default the command's first word decides. */
  readonly name?: string | undefined;
}

/** Builds the profile that was asked for, or that of the agent which the command starts, if there is one. */
export async function selectProfile({
  name: given,
  ...request
}: ProfileChoice): Promise<HostProfile | undefined> {
  const program = programNamedBy(request.command[0] ?? "");
  const name = given ?? builtInNames().find((each) => builtInPrograms()[each]?.includes(program));
  if (name === undefined || name === "none") {
    if (!request.servers?.length) return undefined;
    throw new LoricaError(
      "USAGE",
      "--allow-mcp takes a server from an agent's own settings, and this run has no profile",
      "add --profile NAME, or list the server under `servers` in lorica.yaml",
    );
  }
  if (isProfileFile(name))
    return (await import("./profile/profile-file.js")).buildFromTrustedFile(name, request);
  return (await import("./profile/build.js")).buildHostProfile(requireBuiltInProfile(name), request);
}

/** A file is told from a name by its spelling alone, so that no file in the workspace can take a name's place. */
export function isProfileFile(name: string): boolean {
  return /[/.]/.test(name);
}

export function requireBuiltInProfile(name: string): NonNullable<ReturnType<typeof findBuiltInProfile>> {
  const definition = findBuiltInProfile(name);
  if (definition) return definition;
  throw new LoricaError(
    "USAGE",
    `"${name}" is not a built-in profile`,
    `these are: ${builtInNames().join(", ")}, none; for a file, write ./${name}`,
  );
}
