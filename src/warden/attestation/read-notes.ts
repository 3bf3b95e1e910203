import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { type Attestation, type AttestationFlaw, openAttestation } from "../../record/proof/attestation.js";
import type { Notes } from "../../sandbox/git/repository/notes.js";

/** One note, with the commits that share it. */
export interface OpenedNote {
  readonly commits: readonly string[];
  /** Undefined if the note is too large to read, and empty for the commits that have no note. */
  readonly lines:
    | readonly { readonly text: string; readonly opened: Attestation | AttestationFlaw }[]
    | undefined;
}

/** Reads and verifies the notes of `commits`. Each distinct note is read once, and only when it is reached. */
export function* openNotes(notes: Notes, commits: readonly string[]): Generator<OpenedNote> {
  const files = notes.find(commits);
  const byBlob = new Map<string | undefined, string[]>();
  for (const id of commits) {
    const blob = files.get(id)?.blob;
    const sharing = byBlob.get(blob) ?? [];
    sharing.push(id);
    byBlob.set(blob, sharing);
  }
  for (const sharing of byBlob.values()) {
    const file = files.get(sharing[0] ?? "");
    const lines = file ? notes.read(file) : [];
    yield {
      commits: sharing,
      lines: lines?.map((text) => ({ text, opened: openAttestation(text, NODE_PRIMITIVES) })),
    };
  }
}
