import { randomUUID } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { clockSetting } from "../../base/clock-jumps.js";
import { parseExact, stringifyExact } from "../../base/exact-json.js";
import type { LocatePath } from "../../base/paths.js";
import { isRedacted, redactJson, redactText } from "../../base/secrets.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerFollower } from "../../ledger/follower.js";
import { type SideStore, STORED_TEXT_CHARACTERS_MAX, type TextOwner } from "../../ledger/side-store.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { Level } from "../../policy/containment/levels.js";
import { readsArguments, type Verdict } from "../../policy/tools/verdict.js";
import { callName } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs, requireAs } from "../../record/decode.js";
import type { RunIdentity } from "../../record/envelope.js";
import type { UsageTotals } from "../../record/events.js";
import { buildRunRecord } from "../session/records.js";
import { awaitAnswer, type HeldCall, hasExpired, type OperatorAnswer } from "./approvals.js";
import { Budget } from "./budget.js";
import { compileGatePolicy, type DecideProposal } from "./gate-policy.js";
import { NOT_KEPT, withoutMemoryText } from "./memory-text.js";
import {
  type AdmittedCall,
  callKey,
  type GateOutcome,
  type GateRefusal,
  isTooDeep,
  type Permit,
  type Proposal,
  sizeRefusal,
} from "./proposal.js";
import { type CallFacts, type GateVerdict, outcomeRecord, verdictRecord } from "./records.js";
import type { GateState } from "./resume.js";

const HELD_MAX = 16;
/**
 * A refusal by one of these rules is temporary: the same call may pass later. It does not count against the
 * agent.
 */
export const TRANSIENT_RULES = ["unavailable", "changed", "busy"];
const REASON_CHARACTERS_MAX = 2000;

interface GateParts {
  readonly home: string;
  readonly agent: string;
  readonly workspace: string;
  readonly locate?: LocatePath;
  readonly session: RunIdentity;
  readonly constitution: Constitution;
  readonly ledger: AgentLedger;
  /** Wakes held calls. Whoever changes the level must wake it too. */
  readonly follower: Pick<LedgerFollower, "until" | "wake" | "pollWithin">;
  readonly clock: Clock;
  /** Holds the erasable text of each call. The ledger gets only its salted hash. */
  readonly texts: SideStore;
  /** Values to redact from both the ledger and the side store. */
  readonly secrets: readonly string[];
  level(): Level;
  /** Inspects a call's arguments or prompt before the policy does, and may refuse the call. */
  screen(content: string | Buffer): Verdict | undefined;
  onHeld(held: HeldCall, statedReason: string): void;
  /** Called when a call is refused, unless the cause was temporary or no operator answered. */
  onDenied(call: CallFacts, rule: string): void;
  /** Called when a record could not be written. The caller of `admit` or `finish` gets the error too. */
  onFailure(error: unknown): void;
}

/**
 * Decides on each proposed call, and seals the verdict. A caller gets a `Permit` only after the call's intent
 * is durable in the ledger, so no permitted action is unrecorded. If anything fails, `admit` rejects, and the
 * caller must not act. Every permit gets an outcome record, from `finish` or else from `close`.
 */
export class Gate {
  readonly #budget: Budget;
  readonly #applyPolicy: DecideProposal;
  /** The approvals that were given for the whole run, each with the containment level at that time. */
  readonly #runApprovals = new Map<string, OperatorAnswer & { level: Level }>();
  readonly #pending = new Set<Promise<unknown>>();
  readonly #unfinished = new Set<Permit>();
  /** The secrets to redact from tool names. */
  readonly #secretsInNames: readonly string[];
  #keepsFingerprints = false;
  #held = 0;
  #closed = false;

  constructor(private readonly parts: GateParts) {
    const { constitution, agent, workspace } = parts;
    this.#budget = new Budget(constitution, parts.clock);
    this.#applyPolicy = compileGatePolicy(constitution, agent, workspace, parts.locate);
    // Counts, approvals and learned rules find a tool by its recorded name, so names are redacted as little
    // as possible. A word that the constitution uses for tools, such as `postgres`, is kept even if it is
    // also a password. That reveals nothing, because the constitution is stored unredacted.
    const named = stringifyExact([constitution.tools, Object.keys(constitution.servers)]);
    this.#secretsInNames = parts.secrets.filter((secret) => !named.includes(secret));
  }

  /** From now on, stores a fingerprint of the `callKey` of each call whose stored text is redacted. */
  keepFingerprints(): void {
    this.#keepsFingerprints = true;
  }

  get used(): UsageTotals {
    return this.#budget.used;
  }

  /**
   * Resolves once the verdict is sealed. For a held call, that is after an operator answers or the wait ends.
   */
  admit(proposal: Proposal): Promise<AdmittedCall | GateRefusal> {
    return this.#closed ? Promise.reject(new Error("the run has ended")) : this.#track(this.#admit(proposal));
  }

  /** Continues a run that other processes began. */
  resume(past: GateState): void {
    this.#budget.resume(past);
    for (const { held, answer } of past.grants)
      this.#runApprovals.set(grantKey(held), { ...answer, level: held.level });
    if (this.parts.level() >= 2) this.revokeGrantsBelow(this.parts.level());
  }

  /**
   * Stops `close` from sealing outcomes for the permitted calls, because another process will `reopen` them.
   */
  handOver(): void {
    this.#unfinished.clear();
  }

  /**
   * Returns a permit for sealing the outcome of a call that another process admitted, or that has no
   * `intent`.
   */
  reopen(
    call: Omit<CallFacts, "call"> & Pick<Proposal, "isUnkept">,
    intent: SealedCapsule | undefined,
  ): Permit {
    // The names are taken from the intent, because the outcome repeats its approval, which is valid only for
    // them.
    const intended = decodeAs(intent, "gate/intent");
    const facts = {
      ...this.#callFacts(call),
      ...(intended && {
        call: intended.call,
        tool: intended.tool,
        target: intended.target,
        model: intended.model,
      }),
    };
    const elapsedMs = intent ? Math.max(0, this.parts.clock.now() - Date.parse(intent.trigger.timestamp)) : 0;
    return this.#permit({ isUnkept: call.isUnkept }, facts, intent, this.parts.clock.monotonic() - elapsedMs);
  }

  /**
   * Drops the whole-run approvals given at a lower level, since the operator did not know of the escalation.
   */
  revokeGrantsBelow(level: Level): void {
    for (const [key, grant] of this.#runApprovals) if (grant.level < level) this.#runApprovals.delete(key);
  }

  /** Denies the held calls, and seals an `unknown` outcome for each permitted call that has none. */
  async close(): Promise<void> {
    this.#closed = true;
    this.parts.follower.wake();
    await Promise.all(this.#pending);
    const summary = "the run ended before the result was known";
    await Promise.all([...this.#unfinished].map((permit) => permit.finish({ status: "unknown", summary })));
  }

  async #admit(given: Proposal): Promise<AdmittedCall | GateRefusal> {
    const { ledger, session, constitution } = this.parts;
    const oversized = this.#sizeRefusal(given);
    const screened = oversized ?? this.parts.screen(given.model?.prompt ?? stringifyExact(given.arguments));
    const proposal = {
      ...given,
      ...(screened && { verdict: screened }),
      ...(oversized && { arguments: {} }),
    };
    const facts = this.#callFacts({ ...proposal, model: proposal.model?.model });
    const statedReason = this.#statedReasonOf(proposal);
    const privateText = this.#textToStore(proposal);
    const text = await this.#storeText(withReason(privateText, statedReason), facts.call);
    if (this.#keepsFingerprints && !proposal.model && isRedacted(`${facts.tool} ${privateText}`))
      await this.parts.texts.keepFingerprint(
        callKey(proposal.tool, Object(proposal.arguments)),
        this.#ownerOf(facts.call),
      );
    const verdictFields = ({ rule }: Verdict) => ({ ...facts, rule, level: this.parts.level(), text });
    let ids = { id: facts.call, parent_id: session.id };

    let ruling = this.#decide(proposal, facts, undefined);
    if (ruling.decision === "ask") {
      const expiresMs = this.parts.clock.now() + constitution.approvals.timeoutMs;
      const redacted =
        privateText !== stringifyExact({ arguments: proposal.arguments, effects: proposal.effects });
      const draft = verdictRecord(
        session,
        { ...verdictFields(ruling), kind: "gate/held", expiresMs, clock: clockSetting(), redacted },
        ruling,
        ids,
      );
      ids = { id: randomUUID(), parent_id: facts.call };
      this.#held++;
      const answer = await ledger
        .append(draft)
        .then((record) => this.#waitForOperator(proposal, requireAs(record, "gate/held"), statedReason))
        .finally(() => this.#held--);
      // An approved call is decided again, because the level and the budgets may have changed while it
      // waited.
      ruling = "decision" in answer ? answer : this.#decide(proposal, facts, answer);
    }

    const passes = ruling.decision === "allow";
    const covers = this.#coverageOf(proposal, ruling);
    // The call is counted before the next `await`, so that concurrent calls cannot all fit the same budget.
    if (passes && !proposal.isCounted) this.#budget.begin(proposal.tool, proposal.model);
    const kind = passes ? "gate/intent" : "gate/refusal";
    const sealed = await ledger.append(
      verdictRecord(session, { ...verdictFields(ruling), kind }, ruling, ids),
    );
    const addAccount = (again: Proposal): Promise<void> =>
      this.#track(this.#addAccount(proposal, again, facts));
    if (passes) return { ...this.#permit(proposal, facts, sealed), covers, addAccount };
    if (!ruling.excused && !TRANSIENT_RULES.includes(ruling.rule)) this.parts.onDenied(facts, ruling.rule);
    return { id: facts.call, rule: ruling.rule, reason: ruling.reason, advice: ruling.advice };
  }

  #sizeRefusal({ arguments: args, host }: Proposal): Verdict | undefined {
    return sizeRefusal(args, host !== undefined && !readsArguments(this.parts.constitution.tools));
  }

  /** Call it before the call is counted, since a rule may read the counts. */
  #coverageOf({ tool }: Proposal, { answer }: GateVerdict): AdmittedCall["covers"] {
    const [counts, admittedAt] = [this.#budget.factsFor(tool), this.parts.level()];
    return (again, isUnchanged) => {
      const level = this.parts.level();
      const { decision } =
        this.#sizeRefusal(again) ??
        this.parts.screen(stringifyExact(again.arguments)) ??
        this.#applyPolicy(again, { ...counts, level });
      const isApproved = answer !== undefined && isUnchanged && (level < 2 || level <= admittedAt);
      return decision === "allow" || (decision === "ask" && isApproved);
    };
  }

  async #addAccount(first: Proposal, again: Proposal, { call, tool }: CallFacts): Promise<void> {
    const [before, after] = [first, again].map(({ arguments: args, effects }) =>
      callKey(tool, { args: { ...first.arguments, ...args }, effects }),
    );
    const reason = this.#statedReasonOf(again);
    if (before === after && reason === "") return;
    const text = await this.#storeText(withReason(this.#textToStore(again), reason), call);
    const report = {
      source: "claim",
      status: "success",
      summary: "the agent's own account of a call",
    } as const;
    await this.parts.ledger.append(
      buildRunRecord(this.parts.session, { kind: "run/account", call, tool, text }, report),
    );
  }

  #statedReasonOf({ reason = "" }: Proposal): string {
    return this.#redactAndTruncate(reason.slice(0, 4 * REASON_CHARACTERS_MAX));
  }

  /** Applies the policy, then the budgets, then any approval. An approval never overrides a denial. */
  #decide(proposal: Proposal, facts: CallFacts, given: OperatorAnswer | undefined): GateVerdict {
    const level = this.parts.level();
    const verdict = this.#applyPolicy(proposal, { ...this.#budget.factsFor(proposal.tool), level });
    if (verdict.decision === "deny") return verdict;
    const overspent = this.#budget.refusal(proposal.model);
    if (overspent) return overspent;

    const key = grantKey(proposal);
    if (given?.grant.scope === "run") this.#runApprovals.set(key, { ...given, level });
    const runApproval = verdict.decision === "ask" ? this.#runApprovals.get(key) : undefined;
    // A whole-run approval applies only if it names the call as it will be recorded. Another process may have
    // redacted the name differently, and a record that differs from its approval would not verify.
    const answer = given ?? (runApproval?.grant.subject === callName(facts) ? runApproval : undefined);
    if (answer)
      return { ...verdict, decision: "allow", reason: "an operator approved", answer: answerOf(answer) };
    if (verdict.decision === "allow" || this.#held < HELD_MAX) return verdict;
    return {
      decision: "deny",
      rule: "busy",
      reason: `${HELD_MAX} calls are held already`,
      advice: "wait for their answers",
    };
  }

  /** Waits for an operator. Resolves to the approval, or else to a verdict that denies the call. */
  async #waitForOperator(
    proposal: Proposal,
    held: HeldCall,
    statedReason: string,
  ): Promise<OperatorAnswer | GateVerdict> {
    const { clock, level } = this.parts;
    const reasonToStop = (): string | undefined => {
      if (level() >= 3) return "this agent was contained meanwhile";
      if (this.#closed || proposal.signal?.aborted) return "the caller stopped waiting for an answer";
      return hasExpired(held, clock) ? "no operator answered in time" : undefined;
    };
    this.parts.onHeld(held, statedReason);
    proposal.onHeld?.(held.record.id);
    const answer = await awaitAnswer(this.parts, held, () => reasonToStop() !== undefined, proposal.signal);
    const denial = { decision: "deny", rule: held.rule } as const;
    if (!answer)
      return {
        ...denial,
        excused: true,
        reason: reasonToStop() ?? "no answer",
        advice: "the same call, once an operator approves it",
      };
    if (answer.grant.act === "approve") return answer;
    const advice = answer.grant.note
      ? `the operator says: ${answer.grant.note}`
      : "do not repeat it unless asked to";
    return { ...denial, reason: "an operator denied it", advice, answer: answerOf(answer) };
  }

  #callFacts({ source, tool, target, model, host, hostCall }: Omit<CallFacts, "call">): CallFacts {
    return {
      call: randomUUID(),
      source,
      tool: this.#redactAndTruncate(tool, this.#secretsInNames),
      target: target && this.#redactAndTruncate(target),
      model: model && this.#redactAndTruncate(model),
      host,
      hostCall,
    };
  }

  #redactAndTruncate(text: string, secrets: readonly string[] = this.parts.secrets): string {
    return redactText(text, secrets).slice(0, REASON_CHARACTERS_MAX);
  }

  #permit(
    { model, isUnkept }: Pick<Proposal, "model" | "isUnkept">,
    facts: CallFacts,
    intent: SealedCapsule | undefined,
    began: number = this.parts.clock.monotonic(),
  ): Permit {
    const seal = async ({
      result,
      usage = model?.usage,
      withheld,
      unreported,
      source = facts.source,
      ...outcome
    }: GateOutcome): Promise<void> => {
      const durationMs = this.parts.clock.monotonic() - began;
      const metered = model && usage && this.#budget.end(model, usage);
      const text =
        result === undefined || isUnkept
          ? undefined
          : await this.#storeText(this.#toRedactedJson(result, withoutMemoryText), facts.call);
      const entry = {
        ...facts,
        kind: "gate/outcome",
        source,
        text,
        withheld,
        unreported,
        usage: metered,
        used: this.used,
      } as const;
      await this.parts.ledger.append(
        outcomeRecord(this.parts.session, entry, intent, { ...outcome, durationMs }),
      );
    };
    const permit: Permit = {
      id: facts.call,
      finish: (outcome) => (this.#unfinished.delete(permit) ? this.#track(seal(outcome)) : Promise.resolve()),
    };
    this.#unfinished.add(permit);
    return permit;
  }

  #textToStore({ model, arguments: args, effects, isUnkept }: Proposal): string | Buffer {
    if (isUnkept) return JSON.stringify({ arguments: NOT_KEPT });
    if (!model) return this.#toRedactedJson({ arguments: args, effects });
    return this.parts.constitution.record.prompts
      ? this.#toRedactedJson(parseExact(String(model.prompt)), withoutMemoryText)
      : model.prompt;
  }

  /**
   * Returns the value as redacted JSON. If it is too long it is returned as bytes, of which only the salt is
   * stored.
   */
  #toRedactedJson(value: unknown, clean = (kept: unknown): unknown => kept): string | Buffer {
    if (isTooDeep(value, -2)) return '"[nested too deep]"';
    const json = stringifyExact(value);
    return json.length > STORED_TEXT_CHARACTERS_MAX
      ? Buffer.from(json)
      : redactJson(clean(value), this.parts.secrets);
  }

  #storeText(content: string | Buffer, call: string): Promise<string> {
    return this.parts.texts.keep(content, this.#ownerOf(call));
  }

  #ownerOf(call: string): TextOwner {
    const { session, constitution } = this.parts;
    return { run: session.id, call, retentionMs: constitution.record.retentionMs };
  }

  /** Makes `close` wait for `work`, and reports its failure to `onFailure`. */
  #track<T>(work: Promise<T>): Promise<T> {
    const settled: Promise<unknown> = work
      .catch(this.parts.onFailure)
      .finally(() => this.#pending.delete(settled));
    this.#pending.add(settled);
    return work;
  }
}

/** Adds the agent's stated reason to the JSON object that is stored for its call. */
function withReason(kept: string | Buffer, reason: string): string | Buffer {
  const canAdd = reason !== "" && typeof kept === "string" && kept.endsWith("}");
  return canAdd ? `${kept.slice(0, -1)},"reason":${JSON.stringify(reason)}}` : kept;
}

function grantKey({ source, tool, target }: Pick<HeldCall, "source" | "tool" | "target">): string {
  return `${source} ${callName({ tool, target })}`;
}

function answerOf({ grant, record }: OperatorAnswer): GateVerdict["answer"] {
  return { who: grant.who, record };
}
