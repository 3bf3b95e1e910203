import { randomUUID } from "node:crypto";
import { clockSetting } from "../../base/clock.js";
import { parseExact, stringifyExact } from "../../base/exact-json.js";
import { isRedacted, redactJson, redactText } from "../../base/secrets.js";
import type { Clock } from "../../base/time-source.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerFollower } from "../../ledger/follower.js";
import { type SideStore, TEXT_CHARACTERS_MAX, type TextOwner } from "../../ledger/side-store.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { Verdict } from "../../policy/constitution/verdict.js";
import type { Level } from "../../policy/containment/standing.js";
import { callName } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs, requireAs } from "../../record/decode.js";
import type { Session } from "../../record/envelope.js";
import type { Used } from "../../record/events.js";
import { type Answer, awaitAnswer, type HeldCall, hasExpired } from "./approvals.js";
import { Budget } from "./budget.js";
import { callKey } from "./call-key.js";
import type { Past } from "./past.js";
import {
  isTooDeep,
  type Outcome,
  type Permit,
  type Proposal,
  type Refusal,
  sizeRefusal,
} from "./proposal.js";
import { type CallFacts, outcomeRecord, type Ruling, verdictRecord } from "./records.js";
import { compileRuler, type Ruler } from "./rulings.js";

const HELD_MAX = 16;
/** After a refusal by one of these, the same call may pass later. */
export const BLAMELESS_RULES = ["unavailable", "changed", "busy"];
const REASON_CHARACTERS_MAX = 2000;

export interface GateParts {
  readonly home: string;
  readonly agent: string;
  readonly workspace: string;
  readonly session: Session;
  readonly constitution: Constitution;
  readonly ledger: AgentLedger;
  /** Wakes held calls. Whoever changes the level must wake it too. */
  readonly follower: Pick<LedgerFollower, "until" | "wake" | "pollWithin">;
  readonly clock: Clock;
  readonly texts: SideStore;
  /** Values to keep out of both. */
  readonly secrets: readonly string[];
  level(): Level;
  /** Sees what is about to go out, and may refuse it. */
  screen(content: string | Buffer): Verdict | undefined;
  onHeld(held: HeldCall, statedReason: string): void;
  /** A call was refused, and not for a fault of a server or an absent operator. */
  onDenied(call: CallFacts, rule: string): void;
  /** A record could not be kept. Whoever proposed hears of it too. */
  onFailure(error: unknown): void;
}

/** Turns a proposal into a sealed verdict. No verdict, no action: if anything here fails, `admit` rejects. */
export class Gate {
  readonly #budget: Budget;
  readonly #ruler: Ruler;
  /** The answers that were given for the whole run, each with the level that it was given at. */
  readonly #standingGrants = new Map<string, Answer & { level: Level }>();
  readonly #busy = new Set<Promise<unknown>>();
  readonly #unfinished = new Set<Permit>();
  /** Those that a tool's name must not show. */
  readonly #secretsInNames: readonly string[];
  #keepsFingerprints = false;
  #held = 0;
  #closed = false;

  constructor(private readonly parts: GateParts) {
    const { constitution, agent, workspace } = parts;
    this.#budget = new Budget(constitution.budgets, constitution.prices, parts.clock);
    this.#ruler = compileRuler(constitution, agent, workspace);
    // Counts, grants and learned rules find a tool by its recorded name. A word that the constitution uses for
    // tools, such as `postgres`, is stored in the clear with it, so it stays even if it is also a password.
    const named = stringifyExact([constitution.tools, Object.keys(constitution.servers)]);
    this.#secretsInNames = parts.secrets.filter((secret) => !named.includes(secret));
  }

  /** From now on, a call whose kept text is redacted also gets a fingerprint of its `callKey`. */
  keepFingerprints(): void {
    this.#keepsFingerprints = true;
  }

  get used(): Used {
    return this.#budget.used;
  }

  admit(proposal: Proposal): Promise<Permit | Refusal> {
    return this.#closed ? Promise.reject(new Error("the run has ended")) : this.#track(this.#admit(proposal));
  }

  /** Goes on with a run that other processes began. */
  resume(past: Past): void {
    this.#budget.resume(past);
    for (const { held, answer } of past.grants)
      this.#standingGrants.set(grantKey(held), { ...answer, level: held.level });
    if (this.parts.level() >= 2) this.revokeGrantsBelow(this.parts.level());
  }

  /** Leaves the calls that were let through to another process, which will `reopen` them. */
  handOver(): void {
    this.#unfinished.clear();
  }

  /** For sealing the outcome of a call whose intent another process sealed, or nobody did. */
  reopen(
    call: Omit<CallFacts, "call"> & Pick<Proposal, "isUnkept">,
    intent: SealedCapsule | undefined,
  ): Permit {
    // An outcome repeats its intent's approval, which holds only for the tool that the intent names.
    const begun = decodeAs(intent, "gate/intent");
    const facts = {
      ...this.#factsOf(call),
      ...(begun && { call: begun.call, tool: begun.tool, target: begun.target, model: begun.model }),
    };
    const elapsedMs = intent ? Math.max(0, this.parts.clock.now() - Date.parse(intent.trigger.timestamp)) : 0;
    return this.#permit({ isUnkept: call.isUnkept }, facts, intent, this.parts.clock.monotonic() - elapsedMs);
  }

  /** What an operator granted at a lower level was not meant for this one. */
  revokeGrantsBelow(level: Level): void {
    for (const [key, grant] of this.#standingGrants)
      if (grant.level < level) this.#standingGrants.delete(key);
  }

  /** Denies what is held, and seals an outcome for whatever still lacks one. */
  async close(): Promise<void> {
    this.#closed = true;
    this.parts.follower.wake();
    await Promise.all(this.#busy);
    const summary = "the run ended before the result was known";
    await Promise.all([...this.#unfinished].map((permit) => permit.finish({ status: "unknown", summary })));
  }

  async #admit(given: Proposal): Promise<Permit | Refusal> {
    const { ledger, session, constitution } = this.parts;
    const { rules, schemas } = constitution.tools;
    const hasRules = rules.length + Object.keys(schemas).length > 0;
    const oversized = sizeRefusal(given.arguments, given.host !== undefined && !hasRules);
    const screened = oversized ?? this.parts.screen(given.model?.prompt ?? stringifyExact(given.arguments));
    const proposal = {
      ...given,
      ...(screened && { verdict: screened }),
      ...(oversized && { arguments: {} }),
    };
    const facts = this.#factsOf({ ...proposal, model: proposal.model?.model });
    const statedReason = this.#plain(proposal.reason?.slice(0, 4 * REASON_CHARACTERS_MAX) ?? "");
    const privateText = this.#privateTextOf(proposal);
    const text = await this.#keep(withReason(privateText, statedReason), facts.call);
    if (this.#keepsFingerprints && !proposal.model && isRedacted(`${facts.tool} ${privateText}`))
      await this.parts.texts.keepFingerprint(
        callKey(proposal.tool, Object(proposal.arguments)),
        this.#ownerOf(facts.call),
      );
    const judged = ({ rule }: Verdict) => ({ ...facts, rule, level: this.parts.level(), text });
    let place = { id: facts.call, parent_id: session.id };

    let ruling = this.#rule(proposal, facts, undefined);
    if (ruling.decision === "ask") {
      const expiresMs = this.parts.clock.now() + constitution.approvals.timeoutMs;
      const redacted =
        privateText !== stringifyExact({ arguments: proposal.arguments, effects: proposal.effects });
      const draft = verdictRecord(
        session,
        { ...judged(ruling), kind: "gate/held", expiresMs, clock: clockSetting(), redacted },
        ruling,
        place,
      );
      place = { id: randomUUID(), parent_id: facts.call };
      this.#held++;
      const answer = await ledger
        .append(draft)
        .then((record) => this.#wait(proposal, requireAs(record, "gate/held"), statedReason))
        .finally(() => this.#held--);
      // The level and the counts may have moved meanwhile.
      ruling = "decision" in answer ? answer : this.#rule(proposal, facts, answer);
    }

    const passes = ruling.decision === "allow";
    if (passes) this.#budget.begin(proposal.tool, proposal.model); // Before any wait, so that no other call slips by.
    const kind = passes ? "gate/intent" : "gate/refusal";
    const sealed = await ledger.append(verdictRecord(session, { ...judged(ruling), kind }, ruling, place));
    if (passes) return this.#permit(proposal, facts, sealed);
    if (!ruling.excused && !BLAMELESS_RULES.includes(ruling.rule)) this.parts.onDenied(facts, ruling.rule);
    return { id: facts.call, rule: ruling.rule, reason: ruling.reason, advice: ruling.advice };
  }

  #rule(proposal: Proposal, facts: CallFacts, given: Answer | undefined): Ruling {
    const level = this.parts.level();
    const verdict = this.#ruler(proposal, { ...this.#budget.factsFor(proposal.tool), level });
    if (verdict.decision === "deny") return verdict;
    const overspent = this.#budget.refusal(proposal.model);
    if (overspent) return overspent;

    const key = grantKey(proposal);
    if (given?.grant.scope === "run") this.#standingGrants.set(key, { ...given, level });
    const standing = verdict.decision === "ask" ? this.#standingGrants.get(key) : undefined;
    // Another process may redact the name differently, and a record that differs from its answer would not verify.
    const answer = given ?? (standing?.grant.subject === callName(facts) ? standing : undefined);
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

  /** An approval, or the ruling that denies the call. */
  async #wait(proposal: Proposal, held: HeldCall, statedReason: string): Promise<Answer | Ruling> {
    const { clock, level } = this.parts;
    const whyOver = (): string | undefined => {
      if (level() >= 3) return "this agent was contained meanwhile";
      if (this.#closed || proposal.signal?.aborted) return "the caller stopped waiting for an answer";
      return hasExpired(held, clock) ? "no operator answered in time" : undefined;
    };
    this.parts.onHeld(held, statedReason);
    proposal.onHeld?.(held.record.id);
    const answer = await awaitAnswer(this.parts, held, () => whyOver() !== undefined, proposal.signal);
    const denial = { decision: "deny", rule: held.rule } as const;
    if (!answer)
      return {
        ...denial,
        excused: true,
        reason: whyOver() ?? "no answer",
        advice: "the same call, once an operator approves it",
      };
    if (answer.grant.act === "approve") return answer;
    const advice = answer.grant.note
      ? `the operator says: ${answer.grant.note}`
      : "do not repeat it unless asked to";
    return { ...denial, reason: "an operator denied it", advice, answer: answerOf(answer) };
  }

  #factsOf({ source, tool, target, model, host, hostCall }: Omit<CallFacts, "call">): CallFacts {
    return {
      call: randomUUID(),
      source,
      tool: this.#plain(tool, this.#secretsInNames),
      target: target && this.#plain(target),
      model: model && this.#plain(model),
      host,
      hostCall,
    };
  }

  #plain(text: string, secrets: readonly string[] = this.parts.secrets): string {
    return redactText(text, secrets).slice(0, REASON_CHARACTERS_MAX);
  }

  #permit(
    { model, isUnkept }: Pick<Proposal, "model" | "isUnkept">,
    facts: CallFacts,
    intent: SealedCapsule | undefined,
    began: number = this.parts.clock.monotonic(),
  ): Permit {
    const seal = async ({ result, usage = model?.usage, withheld, ...outcome }: Outcome): Promise<void> => {
      const durationMs = this.parts.clock.monotonic() - began;
      const metered = model && usage && { ...usage, cost: this.#budget.end(model, usage) };
      const text =
        result === undefined || isUnkept ? undefined : await this.#keep(this.#redacted(result), facts.call);
      const entry = {
        ...facts,
        kind: "gate/outcome",
        text,
        withheld,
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

  #privateTextOf({ model, arguments: args, effects, isUnkept }: Proposal): string | Buffer {
    if (isUnkept) return '{"arguments":"[memory text is not kept]"}';
    if (!model) return this.#redacted({ arguments: args, effects });
    return this.parts.constitution.record.prompts
      ? this.#redacted(parseExact(String(model.prompt)))
      : model.prompt;
  }

  /** Of bytes, the side store keeps only the salt. */
  #redacted(value: unknown): string | Buffer {
    if (isTooDeep(value, -2)) return '"[nested too deep]"';
    const json = stringifyExact(value);
    return json.length > TEXT_CHARACTERS_MAX ? Buffer.from(json) : redactJson(value, this.parts.secrets);
  }

  #keep(content: string | Buffer, call: string): Promise<string> {
    return this.parts.texts.keep(content, this.#ownerOf(call));
  }

  #ownerOf(call: string): TextOwner {
    const { session, constitution } = this.parts;
    return { run: session.id, call, retentionMs: constitution.record.retentionMs };
  }

  #track<T>(work: Promise<T>): Promise<T> {
    const settled: Promise<unknown> = work
      .catch(this.parts.onFailure)
      .finally(() => this.#busy.delete(settled));
    this.#busy.add(settled);
    return work;
  }
}

/** Adds the agent's stated reason to the JSON object that is kept of its call. */
function withReason(kept: string | Buffer, reason: string): string | Buffer {
  const canAdd = reason !== "" && typeof kept === "string" && kept.endsWith("}");
  return canAdd ? `${kept.slice(0, -1)},"reason":${JSON.stringify(reason)}}` : kept;
}

function grantKey({ source, tool, target }: Pick<HeldCall, "source" | "tool" | "target">): string {
  return `${source} ${callName({ tool, target })}`;
}

function answerOf({ grant, record }: Answer): Ruling["answer"] {
  return { who: grant.who, record };
}
