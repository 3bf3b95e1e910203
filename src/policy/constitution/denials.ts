// The settings that keep a machine's files and variables from an agent, taken from one constitution into another.

import { dirname, join } from "node:path";
import { ancestors } from "../../base/paths.js";
import { amendPolicy } from "./amend.js";
import { type Constitution, POLICY_NAME, type Setting, type Source } from "./model.js";
import { parseSettings } from "./parse.js";
import { applySetting, newDraft } from "./settings.js";
import { readTrust } from "./store.js";
import { parseSwitch } from "./values.js";

/**
 * Adds the denials of `source`, which is a fleet's constitution, or else those of the nearest trusted `lorica.yaml`.
 * That file is taken as it was when it was trusted, since an agent can edit it while it does not govern.
 */
export function addDenials(
  constitution: Constitution,
  home: string,
  cwd: string,
  source?: Source,
): Constitution {
  const draft = newDraft();
  const add = (settings: readonly Setting[], folder: string): void => {
    for (const setting of settings.filter(isDenial)) applySetting(draft, setting, folder);
  };
  if (source) add(parseSettings(source, { mayQuote: true }), cwd);
  else {
    const trust = [cwd, ...ancestors(cwd)]
      .map((folder) => readTrust(home, join(folder, POLICY_NAME)))
      .find(Boolean);
    for (const { path, settings } of trust?.files ?? []) add(settings, dirname(path));
  }
  const { deny, repository } = draft.files;
  return amendPolicy(constitution, {
    files: { deny, repository },
    environment: { deny: draft.environment.deny },
  });
}

function isDenial({ key, value }: Setting): boolean {
  return (
    key === "files.deny" || key === "environment.deny" || (key === "files.repository" && !parseSwitch(value))
  );
}
