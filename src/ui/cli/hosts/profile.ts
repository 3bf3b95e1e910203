import { realpathSync } from "node:fs";
import { stringify } from "yaml";
import { buildHostProfile } from "../../../agents/hosts/profile/build.js";
import { refuseWidening } from "../../../agents/hosts/profile/limits.js";
import { parseProfile } from "../../../agents/hosts/profile/parse.js";
import { readProfileSource } from "../../../agents/hosts/profile/profile-file.js";
import { isProfileFile, requireBuiltInProfile } from "../../../agents/hosts/select-profile.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { toPolicyDocument } from "../../../policy/constitution/document.js";
import { loadGoverningConstitution } from "../../../policy/orders/governing.js";
import type { HostProfile } from "../../../sandbox/profile/model.js";
import { AGENT_STARTUP } from "../../../sandbox/profile/startup.js";
import { completePolicy } from "../../../warden/session/run-spec.js";
import { print, printJson } from "../terminal/output.js";

interface Flags {
  readonly unattended?: boolean;
  readonly policy?: string;
  readonly agent?: string;
  readonly json?: boolean;
}

/** Prints what `lorica run` would set up for an agent. It writes no file and shows no secret, so a file needs no trust. */
export async function profile(
  name: string,
  { unattended = false, policy, agent, json }: Flags,
): Promise<void> {
  const definition = isProfileFile(name)
    ? parseProfile(readProfileSource(name))
    : requireBuiltInProfile(name);
  const workspace = realpathSync(".");
  const loaded = await loadGoverningConstitution({
    home: resolveHome(),
    agent: resolveAgent(agent),
    cwd: workspace,
    flags: { policy },
  });
  if (isProfileFile(name)) refuseWidening(definition, loaded, resolveHome());
  const notes: string[] = [];
  const command = definition.programs.slice(0, 1);
  const { constitution, profile: selected } = await completePolicy(loaded, workspace, {
    unattended,
    selectProfile: () =>
      buildHostProfile(definition, {
        command,
        workspace,
        constitution: loaded,
        unattended,
        onNote: (note) => notes.push(note),
      }),
  });
  const applied = selected as HostProfile;
  const { folders, seeds, fixed, hidden } = applied;
  const described = {
    notes,
    command: applied.command,
    variables: applied.variables,
    constitution: toPolicyDocument(constitution, (path) => path),
    withheld_variables: applied.withheld,
    folders: folders.map(({ path, shown, kept }) => ({
      stands_in_for: path,
      shows_read_only: shown,
      keeps_between_runs: Object.keys(kept),
    })),
    starts_with: seeds,
    wrappers: applied.wrappers,
    tools: definition.tools ?? {},
    read_only_files: fixed,
    out_of_reach: hidden,
    readable: applied.readable,
    your_setup: applied.setup,
    guarded: applied.guarded,
    guarded_in_the_workspace: [...AGENT_STARTUP.folders, ...AGENT_STARTUP.files],
  };
  if (json) printJson(described);
  else print(...stringify(described, { lineWidth: 0 }).trimEnd().split("\n"));
}
