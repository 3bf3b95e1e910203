import { hostname, userInfo } from "node:os";
import { OperatorKey, operatorPublicKey } from "../../ledger/keys/operator.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import type { CapsuleDraft } from "../../record/capsule/model.js";
import { encode } from "../../record/encode.js";
import type { Event, SignedAct } from "../../record/events.js";
import { actText, isSelfSigned } from "../../record/operator-acts.js";

/** An operator's action: its name, and every value that the signature must cover. */
export interface OperatorAct extends JsonObject {
  act: string;
}

/**
 * Signs the actions on one agent of the local user, or of a fleet operator whose order this machine relays.
 */
export class Operator {
  readonly who: string;

  constructor(
    private readonly home: string,
    private readonly agent: string,
    private readonly relayed?: { readonly who: string; readonly order: JsonObject },
  ) {
    this.who = relayed?.who ?? `${userName()}@${hostname()}`;
  }

  /**
   * Returns a record of the action, signed with the operator key. It also records the `event` that the action
   * causes.
   */
  record(act: OperatorAct, summary: string, event: Event = { kind: "operator" }): CapsuleDraft {
    const { who, agent } = this;
    const key = new OperatorKey(this.home);
    const statement = { ...act, ...this.relayed, who, key: key.publicKey, agent, at_ms: Date.now(), summary };
    return encode(
      event,
      {
        source: "operator",
        run: typeof act.run === "string" ? { id: act.run, confined: false } : undefined,
        act: { statement, signature: key.sign(actText(statement)) },
      },
      {
        type: "auth",
        trigger: { type: "user_request", request: act.act, user_id: who },
        authority: { type: "human_approved", approver: who },
        outcome: { status: "success", summary },
      },
    );
  }
}

/** True if the action has a valid signature by this home's operator key. */
export function isSignedByOperator(home: string, act: SignedAct): boolean {
  return (
    act.statement.key === operatorPublicKey(home) && isSelfSigned(act, actText, NODE_PRIMITIVES.verifyEd25519)
  );
}

function userName(): string {
  try {
    return process.env.SUDO_USER ? `${process.env.SUDO_USER} as ${userInfo().username}` : userInfo().username;
  } catch {
    return `user ${process.getuid?.()}`; // A container's user may have no account.
  }
}
