import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { agentFolder } from "../../../base/home.js";
import { isWithin, linksIn, tryLstat } from "../../../base/paths.js";
import { openKeptHolder } from "../../boundary/caches.js";
import { traceUnlessLoop } from "../../boundary/glob-search.js";
import type { Grants } from "../../boundary/grants.js";
import type { RunSpec } from "../../boundary/model.js";
import { createExposure } from "../../boundary/trusted-programs.js";
import type { FileView } from "../../boundary/view.js";
import { carryInstructions } from "./instructions.js";
import { carryMemory } from "./memory.js";
import type { UserSetup } from "./model.js";
import { carryPlugins } from "./plugins.js";

export interface CarriedSetup {
  /** The real paths of the user's folders that are shown. The caller must have the secrets in them masked. */
  readonly folders: readonly string[];
  /** Those of them that are in another agent's folder, and must be spared when that is hidden. */
  readonly shared: readonly string[];
  /** Call it after hiding, with the values that the run must not see. Returns the notes for the user. */
  finish(secrets: readonly string[]): string[];
}

/** Brings a user's set-up into a sandbox. Call it after the profile is mounted, and before hiding. */
export function carrySetup(setup: UserSetup, view: FileView, spec: RunSpec, grants: Grants): CarriedSetup {
  const exposure = createExposure(spec.home, grants.write, spec.constitution);
  const plugins = carryPlugins(setup.plugins, { view, spec, grants, exposure });
  const { folders = [], readable = [] } = spec.profile ?? {};
  const entries = [
    ...folders.flatMap(({ path, shown }) => shown.map((name) => join(path, name))),
    ...readable,
  ].flatMap((path) => [path, ...linksIn(path)]);
  return {
    folders: [...entries, ...plugins.shown]
      .flatMap((path) => traceUnlessLoop(path)?.real ?? [])
      .filter((real) => view.shows(real) && tryLstat(real)?.isDirectory()),
    shared: plugins.shared,
    finish(secrets) {
      const parts = { view, spec, exposure, secrets, project: grants.workTree ?? spec.workspace };
      const copy = setup.memory && findKeptCopy(setup.memory, spec);
      return [
        ...carryInstructions(setup.instructions, parts),
        ...plugins.notes,
        ...(setup.memory && copy ? carryMemory(setup.memory, copy, parts) : []),
      ];
    },
  };
}

/** The real path at which the agent's own version of a path in a kept folder is stored. */
function findKeptCopy(path: string, { home, agent, profile }: RunSpec): string | undefined {
  for (const folder of profile?.folders ?? [])
    for (const [entry, storedName] of Object.entries(folder.kept)) {
      const kept = join(folder.path, entry);
      if (!isWithin(path, kept)) continue;
      const holder = openKeptHolder(agentFolder(home, agent), storedName);
      return join(holder, readdirSync(holder)[0] ?? "", relative(kept, path));
    }
  return undefined;
}
