// The steps that every kind of import shares: split, validate and redact, then add what the vault lacks.

import { hash } from "node:crypto";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { amendCaptured, type Captured, CONTENT_BYTES_MAX, capture, parseTimeMs } from "../capture.js";
import type { Message, NewMemory, Provenance } from "../model.js";
import type { MemoryProgress } from "../search/indexer.js";
import type { Vault } from "../vault.js";

/** A memory as it was read from another source, not yet validated or redacted. */
export interface ExternalMemory extends NewMemory {
  /** Its CID at the source, by which other memories in the same import supersede it. */
  readonly cid?: string | undefined;
  readonly isTimeGuessed?: boolean | undefined;
  readonly from?: Provenance | undefined;
}

/** A validated and redacted memory that is ready to be added. */
export interface PreparedMemory extends Pick<ExternalMemory, "cid" | "from" | "expires"> {
  readonly content: Captured;
  /** True if the source gave the time of every message, so that times can be compared to find duplicates. */
  readonly isDated: boolean;
}

/** Validates and redacts a memory, splitting it if necessary. Parts with no new text are left out. */
export function prepareMemory(memory: ExternalMemory, sourceName: string): PreparedMemory[] {
  return splitToFit(memory).flatMap(
    ({ cid, from, expires, isTimeGuessed, session, supersedes, messages }) => {
      try {
        if (expires !== undefined) parseTimeMs(expires, "`expires`");
        const content = capture({ session, supersedes: supersedes ?? [], messages });
        const isDated = !isTimeGuessed && messages.every(({ time }) => time !== undefined);
        return { cid, from, expires, content, isDated };
      } catch (error) {
        if (errorCode(error) === "MEMORY_EMPTY") return [];
        throw unreadableError(sourceName, errorMessage(error));
      }
    },
  );
}

/**
 * Splits a conversation that is too large for one block. The parts share a session, which keeps them
 * together.
 */
function splitToFit(memory: ExternalMemory): ExternalMemory[] {
  const parts: Message[][] = [[]];
  let bytes = 0;
  for (const [index, given] of memory.messages.entries()) {
    const message = { ...given, id: given.id ?? String(index) };
    const size = Buffer.byteLength(JSON.stringify(message)) + 64;
    if (bytes > 0 && bytes + size > 0.9 * CONTENT_BYTES_MAX && !memory.cid) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1)?.push(message);
    bytes += size;
  }
  return parts.map((messages) => ({ ...memory, messages }));
}

/**
 * Adds the memories that the vault does not have yet, so that an interrupted import can simply be run again.
 */
export async function addUnlessKnown(
  vault: Vault,
  memories: readonly PreparedMemory[],
  onProgress: MemoryProgress,
): Promise<{ added: number; known: number }> {
  const cidsByFingerprint = new Map<string, string[]>();
  for await (const stored of vault.list())
    for (const key of [fingerprint(stored, true), fingerprint(stored, false)])
      if (!cidsByFingerprint.get(key)?.push(stored.cid)) cidsByFingerprint.set(key, [stored.cid]);
  const localCids = new Map<string | undefined, string>();
  let added = 0;
  for (const [index, { cid: sourceCid, content, isDated, from, expires }] of memories.entries()) {
    let cid = cidsByFingerprint.get(fingerprint({ ...content, from, expires }, isDated))?.pop();
    if (cid === undefined) {
      const supersedes = content.supersedes.flatMap((older) => localCids.get(older) ?? []);
      cid = (await vault.addCaptured(amendCaptured(content, { supersedes }), { from, expires })).cid;
      added++;
    }
    localCids.set(sourceCid, cid);
    onProgress(index + 1, (index + 1) / memories.length);
  }
  return { added, known: memories.length - added };
}

/** Identifies duplicates. The same words at another time differ, and so does a share with a new expiry. */
function fingerprint({ session, from, expires, messages }: ExternalMemory, withTimes: boolean): string {
  const fields = messages.map(({ role, name, content, time }) => [role, name, content, withTimes && time]);
  return hash("sha256", JSON.stringify([session, from && [from.id, expires], fields]));
}

export function unreadableError(name: string, reason: string): LoricaError {
  return new LoricaError("MEMORY_UNREADABLE", `cannot read ${name}: ${reason}`, "nothing was changed");
}
