import { LoricaError } from "../../base/errors.js";
import { addUnlessKnown, prepareMemory } from "../import/importer.js";
import { applyProfileChange, Profiles } from "../profile/profiles.js";
import type { MemoryProgress } from "../search/indexer.js";
import type { Vault } from "../vault.js";
import { type AegisSource, collectAegisDocuments } from "./gather.js";

const TROUBLES_SHOWN = 3;

export interface AegisImport {
  readonly added: number;
  readonly known: number;
  readonly profiles: number;
  /** With `partial`, the problems that were skipped. This field name is part of the `--json` output. */
  readonly troubles: readonly string[];
}

/**
 * Imports memories and profiles from AegisMemory. It validates everything before it adds anything, and is
 * safe to repeat.
 */
export async function importAegis(
  vault: Vault,
  source: AegisSource,
  partial: boolean,
  onProgress: MemoryProgress,
): Promise<AegisImport> {
  const { documents, troubles } = await collectAegisDocuments(source);
  if (troubles.length > 0 && !partial)
    throw new LoricaError(
      "MEMORY_UNREADABLE",
      `cannot import ${troubles.slice(0, TROUBLES_SHOWN).join("; ")}`,
      "nothing was added; --partial imports everything that can be read",
    );
  if (documents.length === 0)
    throw new LoricaError(
      "MEMORY_UNREADABLE",
      "found no AegisMemory data",
      "name the folder that holds state.json, such as ~/.openclaw/aegismemory",
    );
  const memories = documents.flatMap((each) =>
    "messages" in each
      ? prepareMemory({ session: each.session, messages: each.messages }, "a memory of AegisMemory")
      : [],
  );
  const versions = documents.flatMap((each) => ("profile" in each ? each : []));
  for (const { id, profile } of versions) applyProfileChange(undefined, { ...profile, id, version: 1 });

  const counts = await addUnlessKnown(vault, memories, onProgress);
  const profiles = new Profiles(vault.records);
  const imported = new Set(
    (await profiles.versions()).map((each) => each.format === "lorica-profile" && each.profile.original),
  );
  const fresh = versions.filter(({ profile }) => !imported.has(profile.original));
  for (const { id, profile } of fresh) await profiles.issue(id, profile, { mode: "replace" });
  return { ...counts, profiles: fresh.length, troubles };
}
