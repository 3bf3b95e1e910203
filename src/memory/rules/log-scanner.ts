import { errorCode } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { agentFolder } from "../../base/home.js";
import { isRedacted } from "../../base/secrets.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { readRunOpenings } from "../../ledger/runs.js";
import { SideStore } from "../../ledger/side-store.js";
import { isJsonMapping } from "../../policy/constitution/document.js";
import { readStoredPolicy } from "../../policy/constitution/store.js";
import { type ToolLimit, ToolLimits } from "../../policy/tools/limits.js";
import { answerUriOf, CALL_KINDS, isToolCall, VERDICTS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, type DecodedAs, decode, decodeAs, isKind } from "../../record/decode.js";
import { GATE_DOMAIN, TASK_DOMAIN } from "../../record/envelope.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { deriveRuleId } from "./edits.js";
import type { LearningEvent } from "./learning-events.js";
import type { NewRule } from "./model.js";
import type { LearningSource } from "./rulebook.js";

/** Limits how far back a scan goes, so that the first scan of a long ledger does not delay a recall. */
const LOOK_BACK_RECORDS = 20_000;
const NAME_WORDS_MAX = 7;
const NO_LIMITS = {
  tools: { allow: ["*"], ask: [], deny: [], readOnly: [], rules: [], schemas: {} },
  servers: {},
};

type Refusal = DecodedAs<"gate/refusal">;

/** A call that failed or was blocked, for a model to learn from. */
export interface FailedCall {
  readonly tool: string;
  readonly arguments: unknown;
  /** The error, as JSON text. */
  readonly error: string;
  readonly evidence: string;
  readonly sequence: number;
  /** True if Lorica's own loop made the call. Any other agent could have fabricated the error. */
  readonly isFromLoop: boolean;
}

function recordUri({ hash }: SealedCapsule): string {
  return `capsule://sha3_${hash}`;
}

/**
 * Scans an agent's ledger for events to learn from. Learning from the ledger afterwards adds no work to the
 * gate, and a crash loses no lesson.
 */
export class LogScanner implements LearningSource {
  readonly #sideStore: SideStore;
  readonly #limits = new Map<string, ToolLimits>();
  readonly #loopRuns = new Map<string, boolean>();

  constructor(
    private readonly home: string,
    private readonly agent: string,
    private readonly ledger: AgentLedger,
  ) {
    this.#sideStore = new SideStore(agentFolder(home, agent));
  }

  async since(after: number): ReturnType<LearningSource["since"]> {
    const cursor = (await this.ledger.newest({}))?.sequence ?? -1;
    const afterSequence = Math.max(after, cursor - LOOK_BACK_RECORDS);
    const found: [sequence: number, LearningEvent][] = [];
    for (const domain of [GATE_DOMAIN, TASK_DOMAIN])
      for await (const { record } of this.ledger.read({ domain, afterSequence })) {
        const experience = record.sequence <= cursor && (await this.#toLearningEvent(decode(record)));
        if (experience) found.push([record.sequence, experience]);
      }
    return { cursor, experiences: found.sort(([a], [b]) => a - b).map(([, experience]) => experience) };
  }

  async lastLimits(): Promise<ToolLimits | undefined> {
    for await (const { policy = "" } of readRunOpenings(this.ledger)) return this.limitsOf(policy);
    return undefined;
  }

  /** Returns the limits of the constitution with this hash. */
  limitsOf(policy: string): ToolLimits {
    const limits = this.#limits.get(policy) ?? new ToolLimits(this.#readPolicy(policy), this.agent);
    this.#limits.set(policy, limits);
    return limits;
  }

  /** Yields tool errors, and the traces of simulations that led to a refusal, oldest first. */
  async *failedCalls(after: number): AsyncIterable<FailedCall> {
    const head = (await this.ledger.newest({}))?.sequence ?? -1;
    const afterSequence = Math.max(after, head - LOOK_BACK_RECORDS);
    for await (const { record } of this.ledger.read({ domain: GATE_DOMAIN, afterSequence })) {
      const entry = decodeAs(record, CALL_KINDS);
      if (!entry || !isToolCall(entry) || !["failure", "blocked"].includes(entry.record.outcome.status))
        continue;
      if (isRedacted(entry.tool)) continue;
      const { rehearsal, ...args } = Object(await this.#readArguments(entry.call));
      const error =
        entry.kind === "gate/outcome" ? await this.#readText(entry.text) : JSON.stringify(rehearsal);
      if (error)
        yield {
          tool: entry.tool,
          arguments: args,
          error,
          evidence: recordUri(record),
          sequence: record.sequence,
          isFromLoop: await this.#isLoopRun(entry.run ?? ""),
        };
    }
  }

  /** Returns the arguments of a tool's latest successful calls. */
  async successfulArguments(tool: string, limitCount: number): Promise<unknown[]> {
    const successes: unknown[] = [];
    const query = {
      domain: GATE_DOMAIN,
      type: "tool",
      status: "success",
      newestFirst: true,
      limit: 1000,
    } as const;
    for await (const { record } of this.ledger.read(query)) {
      const entry = decodeAs(record, "gate/outcome");
      const args = entry?.tool === tool && (await this.#readArguments(entry.call));
      if (args && successes.push(args) === limitCount) break;
    }
    return successes;
  }

  close(): void {
    this.#sideStore.close();
  }

  async #toLearningEvent(event: Decoded): Promise<LearningEvent | undefined> {
    if (event.kind === "task/end" && event.checked && event.status !== "bankrupt")
      return { kind: "task", tools: event.tools, passed: event.status === "verified" };
    if (!isKind(event, ["gate/outcome", "gate/refusal"]) || !isToolCall(event)) return undefined;
    const { tool, record } = event;
    if (isRedacted(tool)) return undefined; // A redacted name could stand for any of several tools.
    const isInTask = await this.#isLoopRun(event.run ?? "");
    if (event.kind === "gate/outcome") {
      const { status } = record.outcome;
      return status === "unknown" || status === "cancelled"
        ? undefined
        : { kind: "call", tool, isInTask, worked: status === "success" };
    }
    const lessons = record.authority.approver
      ? await this.#rulesFromDenial(event)
      : (await this.#violatedLimits(event)).map((limit) => ruleFromLimit(limit, event));
    return { kind: "refusal", tool, isInTask, lessons };
  }

  async #violatedLimits({ tool, rule, policy = "", call }: Refusal): Promise<ToolLimit[]> {
    const behind = (args: unknown): ToolLimit[] =>
      this.limitsOf(policy).behind({ tool, rule, arguments: args });
    const args = rule === "schema" ? await this.#readArguments(call) : undefined;
    if (!isJsonMapping(args)) return behind(args);
    // Redaction can make a valid argument look invalid, so count only limits that are broken without those
    // arguments.
    const intact = Object.entries(args).filter((member) => !isRedacted(JSON.stringify(member)));
    const certain = new Set(behind(Object.fromEntries(intact)).map(({ key }) => key));
    return behind(args).filter(({ key }) => certain.has(key));
  }

  /**
   * Turns an operator's reason for a denial into a rule. A denial without a reason applies to that call only.
   */
  async #rulesFromDenial(refusal: Refusal): Promise<NewRule[]> {
    const { tool, record } = refusal;
    const uri = answerUriOf(refusal);
    const note = uri && decode((await this.ledger.resolve(uri))?.record).act?.statement.note;
    if (!note) return [];
    const text = `An operator denied a call of ${tool}, and said: ${note}`;
    const status = isPlainName(tool) ? "active" : "suspect";
    return [
      { id: deriveRuleId(text), text, tool, origin: "operator", evidence: [recordUri(record)], status },
    ];
  }

  async #readArguments(call: string): Promise<unknown> {
    const verdict = decodeAs(await this.ledger.newest({ id: call }), VERDICTS);
    return parseExact((await this.#readText(verdict?.text)) ?? "{}").arguments;
  }

  async #readText(hash: string | undefined): Promise<string | undefined> {
    return (hash && (await this.#sideStore.text(hash))) || undefined;
  }

  async #isLoopRun(run: string): Promise<boolean> {
    if (!this.#loopRuns.has(run)) {
      const opening = decodeAs(await this.ledger.newest({ id: run }), "run/open");
      this.#loopRuns.set(run, opening?.host === LOOP_HOST);
    }
    return this.#loopRuns.get(run) === true;
  }

  /**
   * An imported ledger can name constitutions that this home does not have. They are treated as having no
   * limits.
   */
  #readPolicy(policy: string): ConstructorParameters<typeof ToolLimits>[0] {
    try {
      return readStoredPolicy(this.home, policy).policy;
    } catch (error) {
      if (errorCode(error) === "POLICY_UNKNOWN") return NO_LIMITS;
      throw error;
    }
  }
}

function ruleFromLimit({ key, sentence, brief, schema }: ToolLimit, { tool, record }: Refusal): NewRule {
  const [evidence, status] = [[recordUri(record)], isPlainName(tool) ? "active" : "suspect"] as const;
  return {
    id: deriveRuleId(key),
    text: sentence,
    brief,
    tool,
    schema,
    origin: "gate",
    limit: key,
    evidence,
    status,
  };
}

/**
 * True if a name is too short and simple to carry an instruction. The agent chooses the tool name, and it is
 * the only part of a learned rule through which the agent could inject text.
 */
function isPlainName(tool: string): boolean {
  return (
    /^[\w.-]{1,64}$/.test(tool) && (tool.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0) <= NAME_WORDS_MAX
  );
}
