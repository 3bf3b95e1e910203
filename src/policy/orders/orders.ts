// The signed orders that operators give a fleet. The overseer numbers each order, and sends those in force
// with every lease.

import type { OperatorKey } from "../../ledger/keys/operator.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { ApprovalBinding } from "../../record/calls.js";
import { orderText } from "../../record/operator-acts.js";
import type { Level } from "../containment/levels.js";

/** The values that a machine's TPM attestation must match. */
export type TpmExpectation = { readonly key: string; readonly code: string; readonly boot?: string };

export type OrderCommand = { readonly target: string } & (
  | {
      /** Keeps agents at this level or above. Level 0 lifts the hold. */
      readonly act: "hold";
      readonly level: Level;
      readonly reason: string;
      /**
       * Also releases one agent from a level that its own findings caused, if it reached that level while its
       * chain had at most this many records.
       */
      readonly release_within?: number;
    }
  | { readonly act: "constitution"; readonly hash: string | null }
  | ({
      readonly act: "answer";
      readonly approve: boolean;
      readonly scope: "call" | "run";
      readonly note: string;
    } & ApprovalBinding)
  | { readonly act: "expect"; readonly expectation: TpmExpectation | null }
);

/** A command together with who gave it and when. This is what gets signed. */
export type OrderStatement = OrderCommand & {
  /** The operator's SPIFFE ID. */
  readonly who: string;
  readonly key: string;
  readonly at_ms: number;
};

export type SignedOrder = { readonly statement: OrderStatement; readonly signature: string };
export type Order<Act extends OrderCommand["act"] = OrderCommand["act"]> = SignedOrder & {
  /**
   * Increases with each order. It is based on the clock, so it keeps increasing after the database is
   * restored from a backup.
   */
  readonly serial: number;
  readonly statement: { readonly act: Act };
};

/** Identifies what an order is about. A later order in the same slot replaces an earlier one. */
export function slotOf({ statement }: SignedOrder): string {
  return `${statement.act} ${statement.target}${statement.act === "answer" ? ` ${statement.call}` : ""}`;
}

export function signOrder(command: OrderCommand, who: string, key: OperatorKey): SignedOrder {
  const statement = { ...command, who, key: key.publicKey, at_ms: Date.now() };
  return { statement, signature: key.sign(orderText(statement)) };
}

/**
 * Whether the signature matches the key that the statement names. The caller must decide whether to trust
 * that key.
 */
export function hasValidOrderSignature({ statement, signature }: SignedOrder): boolean {
  return NODE_PRIMITIVES.verifyEd25519(signature, orderText(statement), statement.key);
}

/** The orders of one kind for these targets, sorted as the targets are. */
export function ordersFor<Act extends OrderCommand["act"]>(
  orders: readonly Order[],
  act: Act,
  targets: readonly string[],
): Order<Act>[] {
  return targets.flatMap((target) =>
    orders.filter(
      (order): order is Order<Act> => order.statement.act === act && order.statement.target === target,
    ),
  );
}

/** The constitution order for the first of `targets` that has one that is not withdrawn. */
export function constitutionFor(
  orders: readonly Order[],
  targets: readonly string[],
): Order<"constitution"> | undefined {
  return ordersFor(orders, "constitution", targets).find(({ statement }) => statement.hash !== null);
}
