// Loads a constitution that a fleet imposes, and limits what one can do when no pinned operator signed it.
// This file imports the YAML parser, so load.ts imports it only when it is needed.
import { dirname, join } from "node:path";
import { ancestors } from "../../base/paths.js";
import { amendPolicy, deepFreeze } from "./amend.js";
import { invalidPolicy, withLocation } from "./errors.js";
import { KEYS, SECTIONS } from "./keys.js";
import {
  type Constitution,
  type FileSetting,
  POLICY_FILE_NAME,
  type PolicyFlags,
  type PolicySetting,
  type PolicySource,
} from "./model.js";
import { parseSettings } from "./parse.js";
import { applyFlags, applySetting, completeConstitution, flagNames, newDraft } from "./settings.js";
import { readTrust } from "./store.js";
import { parseBoolean } from "./values.js";

/**
 * Builds a constitution from a fleet's text. The same text serves many workspaces, so relative paths are resolved
 * from `cwd`. The only flag allowed is `--deny-path`, because any other could grant more than the fleet does.
 */
export function parseFleetConstitution(
  source: PolicySource,
  cwd: string,
  { denyPath, ...flags }: PolicyFlags,
): Constitution {
  const widening = flagNames(flags);
  if (widening.length > 0)
    throw invalidPolicy(
      `the fleet's constitution governs this agent, so ${widening.join(" and ")} cannot apply`,
      "`lorica policy show` prints it; an operator changes it with: lorica fleet constitution FILE",
    );
  const draft = { ...newDraft(), sources: [source] };
  for (const setting of parseSettings(source, { mayQuote: true })) {
    withLocation(`${source.path}:${setting.line}`, () => {
      if (setting.key === "include")
        throw invalidPolicy("a fleet's constitution is one file", "copy what it includes into it");
      applySetting(draft, setting, cwd);
    });
  }
  withLocation(source.path, () => completeConstitution(draft));
  applyFlags(draft, { denyPath }, cwd);
  return deepFreeze(draft);
}

/**
 * The settings of a valid constitution that can run a program, send data from outside the sandbox, or expose the
 * machine's files, secrets or services. A setting counts as privileged unless the table of keys says otherwise.
 */
export function privilegedSettings(source: PolicySource): FileSetting[] {
  return parseSettings(source, { mayQuote: true }).filter(({ key, value }) => {
    const { section, isUnprivileged } = KEYS[key];
    return !(section && "isUnprivileged" in SECTIONS[section]) && !isUnprivileged?.(value);
  });
}

/**
 * Returns `constitution` plus the file and variable denials of the policy that it replaced: the fleet constitution
 * `source` if given, or else the nearest trusted `lorica.yaml`. That file's settings come from the trust store and
 * not from disk, because an agent can edit the file while it is not in force.
 */
export function addDenials(
  constitution: Constitution,
  home: string,
  cwd: string,
  source?: PolicySource,
): Constitution {
  const draft = newDraft();
  const add = (settings: readonly PolicySetting[], folder: string): void => {
    for (const setting of settings.filter(isDenial)) applySetting(draft, setting, folder);
  };
  if (source) add(parseSettings(source, { mayQuote: true }), cwd);
  else {
    const trust = [cwd, ...ancestors(cwd)]
      .map((folder) => readTrust(home, join(folder, POLICY_FILE_NAME)))
      .find(Boolean);
    for (const { path, settings } of trust?.files ?? []) add(settings, dirname(path));
  }
  const { deny, repository } = draft.files;
  return amendPolicy(constitution, {
    files: { deny, repository },
    environment: { deny: draft.environment.deny },
  });
}

function isDenial({ key, value }: PolicySetting): boolean {
  return (
    key === "files.deny" || key === "environment.deny" || (key === "files.repository" && !parseBoolean(value))
  );
}
