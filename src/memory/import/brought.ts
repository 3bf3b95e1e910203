import { hash } from "node:crypto";
import { errorCode, errorMessage } from "../../base/errors.js";
import { CONTENT_BYTES_MAX, capture, millisecondsOf } from "../capture.js";
import type { Message, NewMemory, Provenance } from "../model.js";
import type { Progress } from "../search/indexer.js";
import type { Vault } from "../vault.js";
import { unreadable } from "./unreadable.js";

/** A memory from outside. `cid` is its name there, by which others of the same import supersede it. */
export interface Brought extends NewMemory {
  readonly cid?: string | undefined;
  readonly isTimeGuessed?: boolean | undefined;
  readonly from?: Provenance | undefined;
}

/** Splits a conversation that one block cannot hold. Its session keeps the parts together. */
export function inParts(memory: Brought): Brought[] {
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

/** False if it has no new text. Throws if it could not be added. */
export function isWorthAdding(memory: Brought, source: string): boolean {
  try {
    if (memory.expires !== undefined) millisecondsOf(memory.expires, "`expires`");
    capture(memory);
    return true;
  } catch (error) {
    if (errorCode(error) === "MEMORY_EMPTY") return false;
    throw unreadable(source, errorMessage(error));
  }
}

/** Passes over what the vault has, so that an import that was interrupted can simply be run again. */
export async function addUnlessKnown(
  vault: Vault,
  brought: readonly Brought[],
  onProgress: Progress,
): Promise<{ added: number; known: number }> {
  const held = new Map<string, string[]>();
  for await (const memory of vault.list())
    for (const print of [fingerprintOf(memory, true), fingerprintOf(memory, false)])
      if (!held.get(print)?.push(memory.cid)) held.set(print, [memory.cid]);
  const renamed = new Map<string | undefined, string>();
  let added = 0;
  for (const [index, memory] of brought.entries()) {
    const isDated = !memory.isTimeGuessed && memory.messages.every(({ time }) => time !== undefined);
    let cid = held.get(fingerprintOf({ ...memory, ...capture(memory) }, isDated))?.pop();
    if (cid === undefined) {
      const supersedes = [memory.supersedes ?? []].flat().flatMap((older) => renamed.get(older) ?? []);
      cid = (await vault.addFrom(memory.from, { ...memory, supersedes })).cid;
      added++;
    }
    renamed.set(memory.cid, cid);
    onProgress(index + 1, (index + 1) / brought.length);
  }
  return { added, known: brought.length - added };
}

/** The same words on another day are another memory, and so is one that was shared again for a new term. */
function fingerprintOf({ session, from, expires, messages }: Brought, withTimes: boolean): string {
  const said = messages.map(({ role, name, content, time }) => [role, name, content, withTimes && time]);
  return hash("sha256", JSON.stringify([session, from && [from.id, expires], said]));
}
