// Verifies a part of an agent's own chain before Lorica signs anything about it.
import { LoricaError } from "../../base/errors.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { ChainVerifier } from "../../record/proof/chain.js";
import { examineRecord } from "../../record/proof/examine.js";
import { verifyReceipt } from "../../record/proof/receipt.js";
import { AgentLedger } from "../agent-ledger.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import { parseLedgerEntry } from "../ledger.js";
import { findFailure } from "./assessment.js";
import { makeReceipt, type Receipt } from "./receipts.js";
import { resolveTrust } from "./trusted-keys.js";

/**
 * Verifies the records from `first` to `last` under this machine's keys, and returns a receipt for the last.
 * Guarantees that the receipt's checkpoint covers exactly the records that `visit` was given, in order and with
 * none left out, because each names the hash of the one before. Use what `visit` saw only after this resolves.
 */
export async function verifyOwnRange(
  options: { readonly home: string; readonly agent: string },
  { first, last }: { readonly first: number; readonly last: number },
  visit: (record: SealedCapsule) => void,
): Promise<Receipt> {
  const trust = await resolveTrust({ home: options.home, agent: () => options.agent, isOwnChain: true });
  const receipt = await makeReceipt(options, last);
  const proven = verifyReceipt(receipt, trust, NODE_PRIMITIVES);
  const failure = findFailure(proven);
  if (failure) throw alteredError(last, failure.message);

  let verifier: ChainVerifier | undefined;
  const ledger = new AgentLedger(options);
  try {
    for await (const { sequence, json } of ledger.lines(first, last + 1)) {
      const { record } = parseLedgerEntry(sequence, json);
      verifier ??= new ChainVerifier("signatures", trust, [], NODE_PRIMITIVES, {
        size: first,
        head: record.previous_hash,
        statements: proven.succession.filter((key) => key.sequence < first),
        foreignEpoch: 0,
        usesPostQuantum: false,
      });
      verifier.add(examineRecord({ text: json }, verifier.keyHints, NODE_PRIMITIVES));
      if (verifier.failed) throw alteredError(sequence, verifier.verdict().fault?.message);
      visit(record);
    }
  } finally {
    await ledger.close();
  }
  if (verifier?.progress.head !== proven.head) throw alteredError(last, "the checkpoint does not cover it");
  return receipt;
}

function alteredError(sequence: number, reason: string | undefined): LoricaError {
  return new LoricaError(
    "LEDGER_ALTERED",
    `record ${sequence} fails verification: ${reason}`,
    "run lorica verify",
  );
}
