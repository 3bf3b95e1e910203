// The `lorica memory profile` commands, except for `prove` and `verify`, which are in proof.ts.

import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import type { Profile } from "../../../memory/profile/profile.js";
import type { ProfileChange } from "../../../memory/profile/profiles.js";
import { createOperatorCertifier } from "../../../warden/operator/vault-actions.js";
import { parseNumber } from "../arguments/numbers.js";
import { type OutFlags, OWNER_ONLY, save } from "../terminal/out-file.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { isContinuation } from "../terminal/overwrite.js";
import { readCard, readDocument } from "./documents.js";
import { type MemoryFlags, withKeylessVault, withProfiles } from "./open.js";

interface FieldFlags extends MemoryFlags, Pick<ProfileChange, "name" | "tier"> {
  readonly score?: string;
  readonly rank?: string;
  readonly contribution?: string[];
  readonly achievement?: string[];
  readonly community?: string[];
  readonly statement?: string[];
  readonly subject?: string;
  readonly subjectOnly?: boolean;
}

interface VersionFlags extends MemoryFlags {
  readonly at?: string;
}

export async function issue(
  id: string,
  mode: "create" | "update" | "replace",
  flags: FieldFlags,
): Promise<void> {
  const { parseClaim } = await import("../../../memory/profile/profile.js");
  const change: ProfileChange = {
    name: flags.name,
    tier: flags.tier,
    score: parseNumber("--score", flags.score),
    rank: parseNumber("--rank", flags.rank),
    contributions: flags.contribution?.map(parseContribution),
    achievements: flags.achievement,
    communities: flags.community,
  };
  const holder = flags.subject === undefined ? undefined : await readCard(flags.subject);
  const issuance = {
    mode,
    holder,
    isForHolderAlone: flags.subjectOnly,
    claims: flags.statement?.map(parseClaim),
  };
  const issued = await withProfiles(flags, (profiles) => profiles.issue(id, change, issuance));
  if (flags.json) printJson(issued);
  else print(`Profile ${id} is at version ${issued.version}.`);
}

export async function get(id: string, flags: VersionFlags): Promise<void> {
  const { profile, issuer } = await withProfiles(flags, async (profiles) =>
    profiles.open(await profiles.document(id, parseNumber("--at", flags.at))),
  );
  if (flags.json) printJson({ ...profile, issuer: issuer.id });
  else print(...describe(profile), `${"issuer".padEnd(13)} ${issuer.id}`);
}

export async function list(flags: MemoryFlags): Promise<void> {
  const rows = await withProfiles(flags, (profiles) => profiles.summaries());
  if (flags.json) return printJson(rows);
  if (rows.length === 0) return printNote("There are no profiles.");
  print(
    ...rows.map(({ id, version, name, score, tier, subject_only }) =>
      [id, `version ${version}`, name, subject_only ? "encrypted to its subject" : `score ${score}`, tier]
        .filter(Boolean)
        .join("  "),
    ),
  );
}

export async function exportProfile(id: string, flags: VersionFlags & OutFlags): Promise<void> {
  const document = await withProfiles(flags, (profiles) =>
    profiles.document(id, parseNumber("--at", flags.at)),
  );
  await save(flags, [JSON.stringify(document)], { mode: OWNER_ONLY, mayOverwrite: isContinuation });
}

export async function importProfile(path: string, flags: MemoryFlags): Promise<void> {
  const document = await readDocument(path);
  const { profile, issuer } = await withProfiles(flags, (profiles) => profiles.receive(document));
  print(`Profile ${profile.id} is at version ${profile.version}, signed by ${issuer.id}.`);
}

export async function forgetProfile(id: string, flags: MemoryFlags): Promise<void> {
  const versions = await withKeylessVault(flags, (keyless) =>
    keyless.forgetByLabel("profile", id, createOperatorCertifier(keyless, "forget")),
  );
  if (versions.length === 0)
    throw (await import("../../../memory/profile/profiles.js")).unknownProfileError(id);
  print(`Forgot ${count(versions.length, "version")}.`);
}

/** Parses `--contribution`, which is a name or a JSON object. The profile schema validates the object later. */
function parseContribution(text: string): Profile["contributions"][number] {
  try {
    return text.trimStart().startsWith("{") ? JSON.parse(text) : { name: text };
  } catch {
    throw new LoricaError("USAGE", "--contribution starts with { but is not valid JSON");
  }
}

function describe({ original: _, contributions, achievements, communities, ...fields }: Profile): string[] {
  const made = contributions.map(({ name, score }) => (score === undefined ? name : `${name} (${score})`));
  return Object.entries({ ...fields, contributions: made, achievements, communities })
    .map(([label, value]) => [label.padEnd(13), [value].flat().join(", ")])
    .flatMap(([label, text]) => (text ? `${label} ${text}` : []));
}
