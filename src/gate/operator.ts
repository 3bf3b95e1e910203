import { hostname, userInfo } from "node:os";
import { type CapsuleDraft, canonicalize, type JsonObject, type SealedCapsule } from "../capsule/index.js";
import { OperatorKey, operatorPublicKey, PRIMITIVES } from "../keys/index.js";
import { fieldsOf } from "./records.js";

export const OPERATOR_DOMAIN = "lorica.operator";
const SIGNED_PREFIX = "lorica operator act v1\n";

/** What an operator signs: the act's name and all that it is bound to. */
export interface Act extends JsonObject {
  act: string;
}

export type Statement<Kind extends Act = Act> = Kind & {
  who: string;
  key: string;
  agent: string;
  at_ms: number;
};

export interface Signed<Kind extends Act = Act> {
  readonly statement: Statement<Kind>;
  readonly signature: string;
}

/** The person at this terminal, or the one whose order this machine relays, acting on one agent. */
export class Operator {
  readonly who: string;

  constructor(
    private readonly home: string,
    private readonly agent: string,
    private readonly relayed?: { readonly who: string; readonly order: JsonObject },
  ) {
    this.who = relayed?.who ?? `${userName()}@${hostname()}`;
  }

  /** The record of an act. `fields` are added to Lorica's own. */
  record(act: Act, summary: string, fields: object = {}): CapsuleDraft {
    const key = new OperatorKey(this.home);
    const statement = {
      ...act,
      ...this.relayed,
      who: this.who,
      key: key.publicKey,
      agent: this.agent,
      at_ms: Date.now(),
    };
    const operator: Signed = { statement, signature: key.sign(SIGNED_PREFIX + canonicalize(statement)) };
    return {
      type: "auth",
      domain: OPERATOR_DOMAIN,
      trigger: { type: "user_request", source: "operator", request: act.act, user_id: this.who },
      context: {
        session_id: typeof act.run === "string" ? act.run : null,
        environment: { lorica: { version: 1, source: "operator", confined: false, operator, ...fields } },
      },
      authority: { type: "human_approved", approver: this.who },
      outcome: { status: "success", summary },
    };
  }
}

/** The act in a record, unchecked. */
export function actOf<Kind extends Act>(record: SealedCapsule): Signed<Kind> | undefined {
  return fieldsOf<{ operator?: Signed<Kind> }>(record, record.domain)?.operator;
}

export function isOperators(home: string, { statement, signature }: Signed): boolean {
  const key = operatorPublicKey(home);
  const isWellFormed = key !== undefined && statement?.key === key && /^[0-9a-f]{128}$/.test(signature);
  return isWellFormed && PRIMITIVES.verifyEd25519(signature, SIGNED_PREFIX + canonicalize(statement), key);
}

function userName(): string {
  try {
    return process.env.SUDO_USER ? `${process.env.SUDO_USER} as ${userInfo().username}` : userInfo().username;
  } catch {
    return `user ${process.getuid?.()}`; // A container's user may have no account.
  }
}
