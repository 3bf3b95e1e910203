// Loads a profile from a user's file. A profile can expose files and send keys to a URL, so a file that an agent
// could have written takes effect only after the user has trusted its exact bytes, as a constitution does.
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { isMap, parseDocument } from "yaml";
import { resolveHome } from "../../../base/home.js";
import { POLICY_FILE_NAME, type PolicySource } from "../../../policy/constitution/model.js";
import { POLICY_FILE_BYTES_MAX, readPolicySource } from "../../../policy/constitution/read.js";
import { requireTrustedProfile } from "../../../policy/constitution/trust.js";
import { parsePath } from "../../../policy/constitution/values.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import type { ProfileRequest } from "../model.js";
import { buildHostProfile } from "./build.js";
import { refuseWidening } from "./limits.js";
import { parseProfile } from "./parse.js";
import { invalidProfile } from "./placeholders.js";

/** Reads the file once. What is checked for trust, and what is parsed, are these same bytes. */
export function readProfileSource(file: string): PolicySource {
  const source = readPolicySource(parsePath(file, realpathSync(".")), POLICY_FILE_BYTES_MAX);
  // Trusting it would replace the record of a constitution, whose denials would then be forgotten.
  if (basename(source.path) === POLICY_FILE_NAME)
    throw invalidProfile(
      `${source.path} has the name of a constitution`,
      "give the profile a file of its own",
    );
  return source;
}

/** Reads the file if it is a profile and not a constitution, which has neither of these keys. */
export function findProfileSource(file: string): PolicySource | undefined {
  const { text } = readPolicySource(parsePath(file, realpathSync(".")), POLICY_FILE_BYTES_MAX);
  const { contents } = parseDocument(text);
  return isMap(contents) && (contents.has("profile") || contents.has("programs"))
    ? readProfileSource(file)
    : undefined;
}

export async function buildFromTrustedFile(file: string, request: ProfileRequest): Promise<HostProfile> {
  const { files, servers } = request.constitution;
  const source = readProfileSource(file);
  const writable = [
    request.workspace,
    ...files.write,
    ...Object.values(servers).flatMap(({ write }) => write),
  ];
  requireTrustedProfile(resolveHome(), source, writable);
  const definition = parseProfile(source);
  refuseWidening(definition, request.constitution, resolveHome());
  const profile = await buildHostProfile(definition, request);
  return { ...profile, guarded: [...profile.guarded, source.path] };
}
