import { realpathSync } from "node:fs";
import { stringify } from "yaml";
import { CODING_AGENTS, requireHost } from "../../../agents/hosts/hosts.js";
import { selectProfile } from "../../../agents/hosts/select-profile.js";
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

/** Prints what `lorica run` would set up for a coding agent. It writes no file and shows no secret. */
export async function profile(
  host: string,
  { unattended = false, policy, agent, json }: Flags,
): Promise<void> {
  const { program } = requireHost(CODING_AGENTS, host);
  const workspace = realpathSync(".");
  const loaded = await loadGoverningConstitution({
    home: resolveHome(),
    agent: resolveAgent(agent),
    cwd: workspace,
    flags: { policy },
  });
  const notes: string[] = [];
  const command = [program];
  const { constitution, profile: selected } = await completePolicy(loaded, workspace, {
    unattended,
    selectProfile: () =>
      selectProfile({
        command,
        workspace,
        constitution: loaded,
        unattended,
        onNote: (note) => notes.push(note),
      }),
  });
  const applied = selected as HostProfile;
  const { folder, shown, kept, seeds, fixed, hidden } = applied;
  const described = {
    notes,
    command: applied.command,
    variables: applied.variables,
    constitution: toPolicyDocument(constitution, (path) => path),
    settings_folder: {
      stands_in_for: folder,
      shows_read_only: shown,
      keeps_between_runs: kept,
      starts_with: seeds,
    },
    read_only_files: fixed,
    out_of_reach: hidden,
    readable: applied.readable,
    guarded: applied.guarded,
    guarded_in_the_workspace: [...AGENT_STARTUP.folders, ...AGENT_STARTUP.files],
  };
  if (json) printJson(described);
  else print(...stringify(described, { lineWidth: 0 }).trimEnd().split("\n"));
}
