import { hash } from "node:crypto";
import { CONTENT_BYTES_MAX, capture } from "../capture.js";
import type { Progress } from "../find/indexer.js";
import type { Message, NewMemory } from "../model.js";
import type { Memory } from "../vault.js";

/** A memory from outside. `cid` is its name there, by which others of the same import supersede it. */
export interface Brought extends NewMemory {
  readonly cid?: string | undefined;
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

/** Passes over what the vault has, so that an import that was interrupted can simply be run again. */
export async function addUnlessKnown(
  vault: Memory,
  brought: readonly Brought[],
  onProgress: Progress,
): Promise<{ added: number; known: number }> {
  const held = new Map<string, string[]>();
  for await (const memory of vault.list()) {
    const print = fingerprintOf(memory);
    if (!held.get(print)?.push(memory.cid)) held.set(print, [memory.cid]);
  }
  const renamed = new Map<string | undefined, string>();
  let added = 0;
  for (const [index, memory] of brought.entries()) {
    let cid = held.get(fingerprintOf(capture(memory)))?.pop();
    if (cid === undefined) {
      const supersedes = [memory.supersedes ?? []].flat().flatMap((older) => renamed.get(older) ?? []);
      cid = (await vault.add({ ...memory, supersedes })).cid;
      added++;
    }
    renamed.set(memory.cid, cid);
    onProgress(index + 1, (index + 1) / brought.length);
  }
  return { added, known: brought.length - added };
}

/** Without times, which a file need not give. */
function fingerprintOf({ session, messages }: Pick<NewMemory, "session" | "messages">): string {
  return hash(
    "sha256",
    JSON.stringify([session, messages.map(({ role, name, content }) => [role, name, content])]),
  );
}
