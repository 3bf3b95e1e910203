// The `lorica memory profile` commands, except for `prove` and `verify`, which are in proof.ts.
import { LoricaError } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import type { Profile } from "../../../memory/profile/profile.js";
import type { ProfileChange } from "../../../memory/profile/profiles.js";
import { certifierOf } from "../../../warden/operator/memory-acts.js";
import { numberIn } from "../numbers.js";
import { print, printJson, tell } from "../output.js";
import { isContinuation } from "../renewal.js";
import { OWNER_ONLY, save, type Target } from "../save.js";
import { readCard, readDocument } from "./documents.js";
import { type MemoryFlags, withCustodian, withProfiles } from "./open.js";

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
    score: numberIn("--score", flags.score),
    rank: numberIn("--rank", flags.rank),
    contributions: flags.contribution?.map(contributionIn),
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
    profiles.open(await profiles.document(id, numberIn("--at", flags.at))),
  );
  if (flags.json) printJson({ ...profile, issuer: issuer.id });
  else print(...describe(profile), `${"issuer".padEnd(13)} ${issuer.id}`);
}

export async function list(flags: MemoryFlags): Promise<void> {
  const rows = await withProfiles(flags, (profiles) => profiles.summaries());
  if (flags.json) return printJson(rows);
  if (rows.length === 0) return tell("There are no profiles.");
  print(
    ...rows.map(({ id, version, name, score, tier, subject_only }) =>
      [id, `version ${version}`, name, subject_only ? "encrypted to its subject" : `score ${score}`, tier]
        .filter(Boolean)
        .join("  "),
    ),
  );
}

export async function exportProfile(id: string, flags: VersionFlags & Target): Promise<void> {
  const document = await withProfiles(flags, (profiles) => profiles.document(id, numberIn("--at", flags.at)));
  await save(flags, [JSON.stringify(document)], { mode: OWNER_ONLY, renews: isContinuation });
}

export async function importProfile(path: string, flags: MemoryFlags): Promise<void> {
  const document = await readDocument(path);
  const { profile, issuer } = await withProfiles(flags, (profiles) => profiles.receive(document));
  print(`Profile ${profile.id} is at version ${profile.version}, signed by ${issuer.id}.`);
}

export async function forgetProfile(id: string, flags: MemoryFlags): Promise<void> {
  const versions = await withCustodian(flags, (keyless) =>
    keyless.forgetAbout("profile", id, certifierOf(keyless, "forget")),
  );
  if (versions.length === 0) throw (await import("../../../memory/profile/profiles.js")).unknownProfile(id);
  print(`Forgot ${count(versions.length, "version")}.`);
}

/** Parses `--contribution`, which is a name or a JSON object. The profile schema validates the object later. */
function contributionIn(text: string): Profile["contributions"][number] {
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
