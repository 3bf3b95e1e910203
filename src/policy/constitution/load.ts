// The entry points for loading a constitution. The YAML parser and the trust checks are imported only when
// there is a file, which keeps start-up short.
import { realpathSync } from "node:fs";
import { deepFreeze } from "./amend.js";
import { findPolicy, refuseHiddenPolicy } from "./discover.js";
import { withLocation } from "./errors.js";
import type { Constitution, PolicyFlags, PolicySource } from "./model.js";
import { applyFlags, newDraft } from "./settings.js";
import { parsePath } from "./values.js";

/**
 * Loads the policy for a run in `cwd`: the policy file if there is one, and then the flags. It writes
 * nothing.
 */
export async function loadConstitution(options: {
  home: string;
  cwd: string;
  flags: PolicyFlags;
}): Promise<Constitution> {
  const { home, flags } = options;
  const cwd = realpathSync(options.cwd);
  const fromFlags = newDraft();
  applyFlags(fromFlags, flags, cwd);

  const policyFlag = flags.policy;
  const path =
    policyFlag === undefined
      ? findPolicy(home, cwd)
      : withLocation("--policy", () => parsePath(policyFlag, cwd));
  if (path === undefined) {
    refuseHiddenPolicy(home, cwd);
    return deepFreeze(fromFlags);
  }
  const { loadIfTrusted } = await import("./trust.js");
  const constitution = await loadIfTrusted(
    home,
    path,
    policyFlag === undefined ? "all" : [cwd, ...fromFlags.files.write],
  );
  applyFlags(constitution, flags, cwd);
  return deepFreeze(constitution);
}

/** Loads the policy for a run in `cwd` from a constitution that a fleet has imposed. */
export async function loadFleetConstitution(
  source: PolicySource,
  cwd: string,
  flags: PolicyFlags,
): Promise<Constitution> {
  return (await import("./fleet.js")).parseFleetConstitution(source, realpathSync(cwd), flags);
}

/**
 * Returns `constitution` plus the denials of the policy that it replaced: the fleet constitution `source` if
 * given, or else the workspace's.
 */
export async function withDisplacedDenials(
  constitution: Constitution,
  { home, cwd }: { home: string; cwd: string },
  source?: PolicySource,
): Promise<Constitution> {
  return (await import("./fleet.js")).addDenials(constitution, home, realpathSync(cwd), source);
}

/** The keys by which a valid constitution gives its author power over the machine, without duplicates. */
export async function privilegedKeys(source: PolicySource): Promise<string[]> {
  const settings = (await import("./fleet.js")).privilegedSettings(source);
  return [...new Set(settings.map(({ key, name = "*" }) => key.replace("*", () => name)))];
}
