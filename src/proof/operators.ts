// Guarantees that a record names an operator only if an operator's key signed for it. Whoever holds the
// agent's key can seal any record, so without these checks they could put words in an operator's mouth.
import { isObject, type Json, type JsonObject } from "../capsule/index.js";
import { actText, isSelfSigned, orderText } from "../record/acts.js";
import { member, OPERATOR_DOMAIN, ownFields, versionOf } from "../record/envelope.js";
import { type Flaw, flawIf } from "./faults.js";
import type { Primitives } from "./primitives.js";

const NAMES_KEPT = 8;
const NAME_CHARACTERS_MAX = 200;

/** An act whose signature holds under `key`. */
interface Act {
  readonly who: string;
  readonly key: string;
  /** Set if it approves or denies a call. */
  readonly answer?: { readonly approves: boolean; readonly run: string; readonly call: string | undefined };
}

/** A record that says that an operator decided its call, in the act with the id `answer`. */
interface Decision {
  readonly who: string;
  readonly answer: string;
  readonly goesAhead: boolean;
  readonly run: string;
  readonly call: string;
}

/** What one record says of operators, as plain data. */
export interface OperatorClaim {
  readonly act?: Act;
  readonly decision?: Decision;
  /** Set if it is the first record of a run. */
  readonly opensRun?: true;
  /** Why the claim is false on its face. */
  readonly mismatch?: string;
}

/** The acts that one key signed. */
export interface OperatorActs {
  readonly key: string;
  /** The first few names that it signed under. A name is only the word of the key's holder. */
  readonly names: string[];
  acts: number;
}

/** The part of the check that needs no other record. */
export function examineOperator(record: JsonObject, primitives: Primitives): OperatorClaim | undefined {
  const domain = textOf(record.domain);
  const fields = ownFields(record) ?? {};
  // No reader takes an act from another program's record, or from one of a later version.
  if (
    !domain.startsWith("lorica.") ||
    (typeof fields.version === "number" && fields.version > versionOf(domain))
  )
    return undefined;
  if (fields.operator !== undefined || domain === OPERATOR_DOMAIN)
    return examineAct(record, fields.operator, primitives);

  const run = textOf(member(record.context, "session_id"));
  const approver = member(record.authority, "approver") ?? null;
  if (approver === null) return record.id === run ? { opensRun: true } : undefined;
  const chain = member(record.authority, "chain");
  const grant = textOf(Array.isArray(chain) ? member(chain[0], "grant") : undefined);
  if (typeof approver !== "string" || !grant.startsWith("capsule://"))
    return { mismatch: "it names an approver, and no signed answer" };
  const answer = grant.slice("capsule://".length);
  return {
    decision: { who: approver, answer, goesAhead: fields.kind !== "refusal", run, call: textOf(fields.call) },
  };
}

function examineAct(
  record: JsonObject,
  signed: Json | undefined,
  { verifyEd25519 }: Primitives,
): OperatorClaim {
  const statement = member(signed, "statement");
  if (!isObject(statement) || !isSelfSigned(signed, actText, verifyEd25519))
    return { mismatch: "the operator's signature does not hold" };
  const { act, who, key, order } = statement;
  const isAnswer = act === "approve" || act === "deny";
  const signedAndShown: Record<string, [signed: Json | undefined, shown: Json | undefined]> = {
    operator: [who, member(record.authority, "approver")],
    user: [who, member(record.trigger, "user_id")],
    act: [act, member(record.trigger, "request")],
    agent: [statement.agent, member(record.context, "agent_id")],
    // The first release did not sign it.
    ...("summary" in statement && { summary: [statement.summary, member(record.outcome, "summary")] }),
    ...(isAnswer && { call: [statement.call, record.parent_id] }),
  };
  const [differing] =
    Object.entries(signedAndShown).find(([, [said, shown]]) => typeof said !== "string" || said !== shown) ??
    [];
  if (differing) return { mismatch: `the record names another ${differing} than the operator signed` };
  const isRelayedTruly =
    order === undefined ||
    (isSelfSigned(order, orderText, verifyEd25519) && member(member(order, "statement"), "who") === who);
  if (!isRelayedTruly) return { mismatch: "the fleet's order that it relays is not signed by that operator" };

  const call = statement.scope === "run" ? undefined : textOf(statement.call);
  const answer = { approves: act === "approve", run: textOf(statement.run), call };
  return { act: { who: textOf(who), key: textOf(key), ...(isAnswer && { answer }) } };
}

/** Decides, record by record, whether an operator really said it. */
export class Operators {
  readonly #byKey = new Map<string, OperatorActs>();
  readonly #answers = new Map<string, Act>();
  readonly #openedRuns = new Set<string>();

  /**
   * With no `trusted` keys at all, any key passes, and the caller must say that it is unconfirmed. Unless the
   * records start at the chain's start, an answer may lie before them, and is demanded only within a whole run.
   */
  constructor(
    private readonly trusted: readonly string[] | undefined,
    private readonly isFromStart: boolean,
  ) {}

  get acts(): OperatorActs[] {
    return [...this.#byKey.values()];
  }

  check(id: string | null, claim: OperatorClaim | undefined): Flaw | undefined {
    const { act, decision, opensRun, mismatch } = claim ?? {};
    if (opensRun && !this.isFromStart) this.#openedRuns.add(id ?? "");
    if (act) return flawIf("operator-unknown", this.#checkAct(id, act));
    return flawIf("operator", mismatch ?? (decision && this.#checkDecision(decision)));
  }

  #checkAct(id: string | null, act: Act): string | undefined {
    const { key } = act;
    const who = act.who.slice(0, NAME_CHARACTERS_MAX);
    if (this.trusted && !this.trusted.includes(key))
      return `the act of ${who} is signed by ${key}, which is no operator's key that you trust`;
    const known = this.#byKey.get(key) ?? { key, names: [], acts: 0 };
    known.acts++;
    if (known.names.length < NAMES_KEPT && !known.names.includes(who)) known.names.push(who);
    this.#byKey.set(key, known);
    if (act.answer && id !== null) this.#answers.set(id, act);
    return undefined;
  }

  #checkDecision({ who, answer: id, goesAhead, run, call }: Decision): string | undefined {
    const act = this.#answers.get(id);
    if (!act?.answer)
      return this.isFromStart || this.#openedRuns.has(run)
        ? "it names an approver, and no signed answer comes before it"
        : undefined;
    const { answer } = act;
    const fits =
      act.who === who &&
      answer.approves === goesAhead &&
      answer.run === run &&
      (answer.call ?? call) === call;
    return fits ? undefined : "the signed answer that it names is another one";
  }
}

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
