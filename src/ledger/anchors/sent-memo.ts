// A write-ahead record of the Solana memo that is being sent. Each memo costs a fee, so after a crash the
// next attempt finishes the recorded memo before it signs another.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";

/** A signed transaction. The network executes it at most once, however often it is sent. */
export interface Memo {
  readonly network: string;
  readonly transaction: string;
  /** The serialised transaction, in Base64. */
  readonly wire: string;
  /** The transaction expires after this block. */
  readonly lastValidBlockHeight: number;
}

/** A memo, with the checkpoint that it anchors. */
export interface SentMemo extends Memo {
  readonly note: string;
  readonly size: number;
}

const FORMAT: StoredFormat<SentMemo> = {
  version: 1,
  code: "ANCHOR_SETTINGS",
  remedy: "remove it; the next anchor may then cost a second fee",
  isValid: ({ network, transaction, wire, note, size, lastValidBlockHeight }) =>
    [network, transaction, wire, note].every((field) => typeof field === "string") &&
    [size, lastValidBlockHeight].every(Number.isSafeInteger),
};

function pathOf(agentFolder: string): string {
  return join(agentFolder, "sent-memo.json");
}

export function readSentMemo(agentFolder: string): SentMemo | undefined {
  return readStored(pathOf(agentFolder), FORMAT);
}

export function writeSentMemo(agentFolder: string, memo: SentMemo): void {
  writeDurably(pathOf(agentFolder), JSON.stringify({ version: FORMAT.version, ...memo }));
}

/** Deletes the record of this memo. If another process has since recorded a different memo, that one stays. */
export function removeSentMemo(agentFolder: string, { transaction }: Memo): void {
  if (readSentMemo(agentFolder)?.transaction === transaction) rmSync(pathOf(agentFolder), { force: true });
}
