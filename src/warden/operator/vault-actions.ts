// Records an operator's actions on a vault, signed with the operator key.
import type { KeylessVault, MemoryRecordBuilder } from "../../memory/keyless-vault.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import { Operator } from "../gate/operator.js";

/** Seals a record of something that the operator did to a vault. */
export function recordVaultAction(
  { home, agent, ledger }: KeylessVault,
  act: string,
  summary: string,
  fields: JsonObject = {},
): Promise<unknown> {
  return ledger.append(new Operator(home, agent).record({ act, ...fields }, summary));
}

/** Returns a `MemoryRecordBuilder` that records an erasure as the operator's signed action. */
export function createOperatorCertifier(
  { home, agent }: KeylessVault,
  act: string,
  more: JsonObject = {},
): MemoryRecordBuilder {
  return (event, summary) =>
    new Operator(home, agent).record(
      { act, ...("cids" in event && { cids: [...event.cids] }), ...more },
      summary,
      event,
    );
}
