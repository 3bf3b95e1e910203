// An agent's account: its credits, its spending and its τ. The account is the newest record in the task
// domain of the ledger, so every change to it is sealed.

import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { CapsuleDraft, SealedCapsule } from "../../record/capsule/model.js";
import { requireAs } from "../../record/decode.js";
import { TASK_DOMAIN } from "../../record/envelope.js";
import type { Account } from "../../record/events.js";
import { TASK_KINDS } from "../../record/tasks.js";
import type { Operator } from "../../warden/gate/operator.js";
import { FIRST_TAU } from "./threshold.js";

const FIRST_ACCOUNT: Account = { credits: 1_000_000, spent: { inference: 0, learning: 0 }, tau: FIRST_TAU };

function accountIn(record: SealedCapsule | undefined): Account {
  const { credits, spent, tau } = record ? requireAs(record, TASK_KINDS) : FIRST_ACCOUNT;
  return { credits, spent, tau };
}

export async function readAccount(ledger: AgentLedger): Promise<Account> {
  return accountIn(await ledger.newest({ domain: TASK_DOMAIN }));
}

/**
 * Appends the record that `next` makes from the current account, atomically. Appends nothing if a record with
 * that id exists. Resolves to the account as it then is.
 */
export async function amendAccount(
  ledger: AgentLedger,
  next: (account: Account) => CapsuleDraft,
): Promise<Account> {
  return accountIn(await ledger.appendAfterNewest(TASK_DOMAIN, (newest) => next(accountIn(newest))));
}

/** Adds credits as an act of the operator. A negative amount removes credits. */
export function addCredits(ledger: AgentLedger, operator: Operator, amount: number): Promise<Account> {
  return amendAccount(ledger, (account) => {
    const event = { ...account, kind: "task/fund", credits: account.credits + amount } as const;
    return operator.record({ act: "fund", amount }, `credits given: ${amount}`, event);
  });
}
