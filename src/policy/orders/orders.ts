// What an operator tells a fleet. The overseer numbers each order, and hands those in force out with every lease.

import type { OperatorKey } from "../../ledger/keys/operator.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { orderText } from "../../record/acts.js";
import type { Binding } from "../../record/calls.js";
import type { Level } from "../containment/standing.js";

/** What a machine's TPM must show. */
export type Expectation = { readonly key: string; readonly code: string; readonly boot?: string };

export type Command = { readonly target: string } & (
  | {
      /** Keeps agents at this level or above. Level 0 lifts the hold. */
      readonly act: "hold";
      readonly level: Level;
      readonly reason: string;
      /** Also releases one agent from a level that it had earned within this many records. */
      readonly release_within?: number;
    }
  | { readonly act: "constitution"; readonly hash: string | null }
  | ({
      readonly act: "answer";
      readonly approve: boolean;
      readonly scope: "call" | "run";
      readonly note: string;
    } & Binding)
  | { readonly act: "expect"; readonly expectation: Expectation | null }
);

export type Statement = Command & {
  /** The operator's SPIFFE ID. */
  readonly who: string;
  readonly key: string;
  readonly at_ms: number;
};

export type SignedOrder = { readonly statement: Statement; readonly signature: string };
export type Order<Act extends Command["act"] = Command["act"]> = SignedOrder & {
  /** It only rises, and follows the clock, so it also does after the database was restored. */
  readonly serial: number;
  readonly statement: { readonly act: Act };
};

/** A later order in the same slot replaces an earlier one. */
export function slotOf({ statement }: SignedOrder): string {
  return `${statement.act} ${statement.target}${statement.act === "answer" ? ` ${statement.call}` : ""}`;
}

export function signOrder(command: Command, who: string, key: OperatorKey): SignedOrder {
  const statement = { ...command, who, key: key.publicKey, at_ms: Date.now() };
  return { statement, signature: key.sign(orderText(statement)) };
}

export function isSigned({ statement, signature }: SignedOrder): boolean {
  return PRIMITIVES.verifyEd25519(signature, orderText(statement), statement.key);
}

/** Those of one kind for these targets, in the order of the targets. */
export function ordersFor<Act extends Command["act"]>(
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

/** The narrowest that has not been withdrawn. */
export function constitutionFor(
  orders: readonly Order[],
  targets: readonly string[],
): Order<"constitution"> | undefined {
  return ordersFor(orders, "constitution", targets).find(({ statement }) => statement.hash !== null);
}
