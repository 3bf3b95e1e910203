// Guarantees that a record attributes an act or approval to an operator only if an operator's key signed it.
// Whoever holds the agent's key can seal any record, so without these checks they could forge approvals.

import { callName } from "../calls.js";
import { canonicalize, isObject, type Json, type JsonObject } from "../capsule/canonical.js";
import {
  GATE_DOMAIN,
  latestRecordVersion,
  member,
  OPERATOR_DOMAIN,
  ownFields,
  TASK_DOMAIN,
} from "../envelope.js";
import { actText, isSelfSigned, orderText, SIGNED_FIELDS } from "../operator-acts.js";
import { type Flaw, flawIf } from "./faults.js";
import type { Primitives } from "./primitives.js";

const NAMES_MAX = 8;
const NAME_CHARACTERS_MAX = 200;

/** An operator's act whose signature is valid under `key`. */
interface Act {
  readonly who: string;
  readonly key: string;
  /** Set if it approves or denies a call. */
  readonly answer?: Call & { readonly approves: boolean; readonly isForRun: boolean };
}

/** The call that an answer or a decision is about. */
interface Call {
  readonly run: string;
  readonly call: string;
  /** The tool, with its target if it has one. */
  readonly subject: string;
  /** The salted hash of the call's arguments. An outcome record has none. */
  readonly arguments: string | undefined;
}

/**
 * A gate record's claim that an operator decided its call. `answer` is the id of the record with that act.
 */
interface Decision extends Call {
  readonly who: string;
  readonly answer: string;
  readonly isAllowed: boolean;
}

/** What one record claims about operators, as plain data. */
export interface OperatorClaim {
  readonly act?: Act;
  readonly decision?: Decision;
  /** Set if it is the first record of a run. */
  readonly opensRun?: true;
  /** Why the claim is false, if the record alone shows that. */
  readonly mismatch?: string;
}

/** The acts that one key signed. */
export interface OperatorActs {
  readonly key: string;
  /** The first few names that the key signed under. The key's holder chooses them, so they prove nothing. */
  readonly names: string[];
  acts: number;
}

/** Runs the operator checks that need no other record, and extracts the claim for `OperatorVerifier`. */
export function examineOperator(record: JsonObject, primitives: Primitives): OperatorClaim | undefined {
  const domain = textOf(record.domain);
  const fields = ownFields(record) ?? {};
  const run = textOf(member(record.context, "session_id"));
  // Records of a newer version or in other domains need no check: no reader accepts an act or approval from
  // them.
  const isReadable = typeof fields.version !== "number" || fields.version <= latestRecordVersion(domain);
  const isAct = fields.operator !== undefined || fields.source === "operator" || domain === OPERATOR_DOMAIN;
  const claim = !isReadable
    ? undefined
    : domain === GATE_DOMAIN
      ? examineDecision(record, fields, run)
      : isAct && SIGNED_FIELDS.has(domain)
        ? examineAct(record, fields, primitives)
        : undefined;
  return record.id === run ? { ...claim, opensRun: true } : claim;
}

function examineDecision(record: JsonObject, fields: JsonObject, run: string): OperatorClaim | undefined {
  const approver = member(record.authority, "approver") ?? null;
  if (approver === null && member(record.authority, "type") !== "human_approved") return undefined;
  const chain = member(record.authority, "chain");
  const grant = textOf(Array.isArray(chain) ? member(chain[0], "grant") : undefined);
  if (typeof approver !== "string" || !grant.startsWith("capsule://"))
    return { mismatch: "it names an approver, and no signed answer" };
  const [target, model] = [fields.target, fields.model].map((name) =>
    typeof name === "string" ? name : undefined,
  );
  return {
    decision: {
      who: approver,
      answer: grant.slice("capsule://".length),
      isAllowed: fields.kind !== "refusal",
      run,
      call: textOf(fields.call),
      subject: callName({ tool: textOf(fields.tool), target, model }),
      arguments: fields.kind === "outcome" ? undefined : textOf(fields.text),
    },
  };
}

/** Checks an act's signature, and that the record shows exactly what the operator signed. */
function examineAct(record: JsonObject, fields: JsonObject, { verifyEd25519 }: Primitives): OperatorClaim {
  const signed = fields.operator;
  const statement = member(signed, "statement");
  if (!isObject(statement) || !isSelfSigned(signed, actText, verifyEd25519))
    return { mismatch: "the operator's signature is invalid" };
  const { act, who, key, order } = statement;
  const isAnswer = act === "approve" || act === "deny";
  const signedAndShown: Record<string, [signed: Json | undefined, shown: Json | undefined]> = {
    operator: [who, member(record.authority, "approver")],
    user: [who, member(record.trigger, "user_id")],
    act: [act, member(record.trigger, "request")],
    agent: [statement.agent, member(record.context, "agent_id")],
    // The first release did not sign the summary.
    ...("summary" in statement && { summary: [statement.summary, member(record.outcome, "summary")] }),
    ...(isAnswer && { call: [statement.call, record.parent_id] }),
  };
  const [differing = unsignedEffect(textOf(record.domain), fields, statement)] =
    Object.entries(signedAndShown).find(([, [said, shown]]) => typeof said !== "string" || said !== shown) ??
    [];
  if (differing) return { mismatch: `the record names another ${differing} than the operator signed` };
  const isOrderValid =
    order === undefined ||
    (isSelfSigned(order, orderText, verifyEd25519) && member(member(order, "statement"), "who") === who);
  if (!isOrderValid) return { mismatch: "the fleet's order that it relays is not signed by that operator" };

  const answer = {
    approves: act === "approve",
    isForRun: act === "approve" && statement.scope === "run",
    run: textOf(statement.run),
    call: textOf(statement.call),
    subject: textOf(statement.subject),
    arguments: textOf(statement.arguments),
  };
  return { act: { who: textOf(who), key: textOf(key), ...(isAnswer && { answer }) } };
}

/** The first field that determines the record's effect and differs from the signed statement, if any. */
function unsignedEffect(domain: string, fields: JsonObject, statement: JsonObject): string | undefined {
  if (domain === TASK_DOMAIN && (fields.kind !== "fund" || statement.act !== "fund")) return "act";
  return SIGNED_FIELDS.get(domain)?.find((name) => {
    const shown = name === "level" ? member(fields.standing, name) : fields[name];
    return shown !== undefined && canonicalize(shown) !== canonicalize(statement[name] ?? null);
  });
}

/**
 * Checks, record by record, that each act is by a trusted key and each approval matches an earlier signed
 * answer.
 */
export class OperatorVerifier {
  readonly #byKey = new Map<string, OperatorActs>();
  readonly #answers = new Map<string, Act>();
  readonly #openedRuns = new Set<string>();

  /**
   * If `trusted` is undefined, any key passes, and the caller must report the operators as unconfirmed. If
   * the records do not start at the beginning of the chain, an answer may precede them, so one is required
   * only for runs whose opening record was seen.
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
    if (known.names.length < NAMES_MAX && !known.names.includes(who)) known.names.push(who);
    this.#byKey.set(key, known);
    if (act.answer && id !== null) this.#answers.set(id, act);
    return undefined;
  }

  #checkDecision(decision: Decision): string | undefined {
    const { who, answer: id, isAllowed, run, call, subject } = decision;
    const act = this.#answers.get(id);
    if (!act?.answer)
      return this.isFromStart || this.#openedRuns.has(run)
        ? "it names an approver, and no signed answer comes before it"
        : undefined;
    const { answer } = act;
    const fits =
      act.who === who &&
      answer.approves === isAllowed &&
      answer.run === run &&
      answer.subject === subject &&
      (answer.call === call
        ? answer.arguments === (decision.arguments ?? answer.arguments)
        : answer.isForRun);
    return fits ? undefined : "the signed answer that it names does not match this call";
  }
}

function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
