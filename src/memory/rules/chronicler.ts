import { errorCode } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { agentFolder } from "../../base/home.js";
import { isRedacted } from "../../base/secrets.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { openings } from "../../ledger/runs.js";
import { SideStore } from "../../ledger/side-store.js";
import { isSection } from "../../policy/constitution/document.js";
import { type Limit, Limits } from "../../policy/constitution/limits.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { answerUriOf, CALL_KINDS, isToolCall, VERDICTS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, type DecodedAs, decode, decodeAs, isKind } from "../../record/decode.js";
import { GATE_DOMAIN, TASK_DOMAIN } from "../../record/envelope.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { ruleIdOf } from "./admission.js";
import type { Experience } from "./experience.js";
import type { NewRule } from "./model.js";
import type { Chronicle } from "./rulebook.js";

/** So that a first look at a long chain does not hold up a recall. */
const LOOK_BACK_RECORDS = 20_000;
const NAME_WORDS_MAX = 7;
const NO_LIMITS = {
  tools: { allow: ["*"], ask: [], deny: [], readOnly: [], rules: [], schemas: {} },
  servers: {},
};

type Refusal = DecodedAs<"gate/refusal">;

/** What went wrong in a call, for a model to learn from. */
export interface Setback {
  readonly tool: string;
  readonly arguments: unknown;
  /** As JSON. */
  readonly error: string;
  readonly evidence: string;
  readonly sequence: number;
  /** Whether Lorica's own loop made the call. Any other agent may have made its error up. */
  readonly isLoops: boolean;
}

function uriOf({ hash }: SealedCapsule): string {
  return `capsule://sha3_${hash}`;
}

/** Reads an agent's chain for what it teaches. So learning costs the gate nothing, and no crash loses a lesson. */
export class Chronicler implements Chronicle {
  readonly #texts: SideStore;
  readonly #limits = new Map<string, Limits>();
  readonly #loopRuns = new Map<string, boolean>();

  constructor(
    private readonly home: string,
    private readonly agent: string,
    private readonly ledger: AgentLedger,
  ) {
    this.#texts = new SideStore(agentFolder(home, agent));
  }

  async since(after: number): ReturnType<Chronicle["since"]> {
    const cursor = (await this.ledger.newest({}))?.sequence ?? -1;
    const afterSequence = Math.max(after, cursor - LOOK_BACK_RECORDS);
    const found: [sequence: number, Experience][] = [];
    for (const domain of [GATE_DOMAIN, TASK_DOMAIN])
      for await (const { record } of this.ledger.read({ domain, afterSequence })) {
        const experience = record.sequence <= cursor && (await this.#experienceIn(decode(record)));
        if (experience) found.push([record.sequence, experience]);
      }
    return { cursor, experiences: found.sort(([a], [b]) => a - b).map(([, experience]) => experience) };
  }

  async lastLimits(): Promise<Limits | undefined> {
    for await (const { policy = "" } of openings(this.ledger)) return this.limitsOf(policy);
    return undefined;
  }

  /** Of the constitution with that hash. */
  limitsOf(policy: string): Limits {
    const limits = this.#limits.get(policy) ?? new Limits(this.#kept(policy), this.agent);
    this.#limits.set(policy, limits);
    return limits;
  }

  /** Tools' errors, and the traces of rehearsals that led to a refusal. Oldest first. */
  async *setbacks(after: number): AsyncIterable<Setback> {
    const head = (await this.ledger.newest({}))?.sequence ?? -1;
    const afterSequence = Math.max(after, head - LOOK_BACK_RECORDS);
    for await (const { record } of this.ledger.read({ domain: GATE_DOMAIN, afterSequence })) {
      const entry = decodeAs(record, CALL_KINDS);
      if (!entry || !isToolCall(entry) || !["failure", "blocked"].includes(entry.record.outcome.status))
        continue;
      if (isRedacted(entry.tool)) continue;
      const { rehearsal, ...args } = Object(await this.#argumentsOf(entry.call));
      const error =
        entry.kind === "gate/outcome" ? await this.#textOf(entry.text) : JSON.stringify(rehearsal);
      if (error)
        yield {
          tool: entry.tool,
          arguments: args,
          error,
          evidence: uriOf(record),
          sequence: record.sequence,
          isLoops: await this.#isLoops(entry.run ?? ""),
        };
    }
  }

  /** The arguments of the latest calls of a tool that worked. */
  async successesOf(tool: string, most: number): Promise<unknown[]> {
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
      const args = entry?.tool === tool && (await this.#argumentsOf(entry.call));
      if (args && successes.push(args) === most) break;
    }
    return successes;
  }

  close(): void {
    this.#texts.close();
  }

  async #experienceIn(event: Decoded): Promise<Experience | undefined> {
    if (event.kind === "task/end" && event.checked && event.status !== "bankrupt")
      return { kind: "task", tools: event.tools, passed: event.status === "verified" };
    if (!isKind(event, ["gate/outcome", "gate/refusal"]) || !isToolCall(event)) return undefined;
    const { tool, record } = event;
    if (isRedacted(tool)) return undefined; // It could be any of several tools.
    const isInTask = await this.#isLoops(event.run ?? "");
    if (event.kind === "gate/outcome") {
      const { status } = record.outcome;
      return status === "unknown" || status === "cancelled"
        ? undefined
        : { kind: "call", tool, isInTask, worked: status === "success" };
    }
    const lessons = record.authority.approver
      ? await this.#fromOperator(event)
      : (await this.#limitsBehind(event)).map((limit) => ruleFrom(limit, event));
    return { kind: "refusal", tool, isInTask, lessons };
  }

  async #limitsBehind({ tool, rule, policy = "", call }: Refusal): Promise<Limit[]> {
    const behind = (args: unknown): Limit[] => this.limitsOf(policy).behind({ tool, rule, arguments: args });
    const args = rule === "schema" ? await this.#argumentsOf(call) : undefined;
    if (!isSection(args)) return behind(args);
    // A redacted argument may break a limit that the real one met, so a limit must be broken without it too.
    const intact = Object.entries(args).filter((member) => !isRedacted(JSON.stringify(member)));
    const certain = new Set(behind(Object.fromEntries(intact)).map(({ key }) => key));
    return behind(args).filter(({ key }) => certain.has(key));
  }

  /** A denial with no reason was of that one call. */
  async #fromOperator(refusal: Refusal): Promise<NewRule[]> {
    const { tool, record } = refusal;
    const uri = answerUriOf(refusal);
    const note = uri && decode((await this.ledger.resolve(uri))?.record).act?.statement.note;
    if (!note) return [];
    const text = `An operator denied a call of ${tool}, and said: ${note}`;
    const status = isPlainName(tool) ? "active" : "suspect";
    return [{ id: ruleIdOf(text), text, tool, origin: "operator", evidence: [uriOf(record)], status }];
  }

  async #argumentsOf(call: string): Promise<unknown> {
    const verdict = decodeAs(await this.ledger.newest({ id: call }), VERDICTS);
    return parseExact((await this.#textOf(verdict?.text)) ?? "{}").arguments;
  }

  async #textOf(hash: string | undefined): Promise<string | undefined> {
    return (hash && (await this.#texts.text(hash))) || undefined;
  }

  async #isLoops(run: string): Promise<boolean> {
    if (!this.#loopRuns.has(run)) {
      const opening = decodeAs(await this.ledger.newest({ id: run }), "run/open");
      this.#loopRuns.set(run, opening?.host === LOOP_HOST);
    }
    return this.#loopRuns.get(run) === true;
  }

  /** An imported chain names constitutions that this home never kept. */
  #kept(policy: string): ConstructorParameters<typeof Limits>[0] {
    try {
      return readKeptPolicy(this.home, policy).policy;
    } catch (error) {
      if (errorCode(error) === "POLICY_UNKNOWN") return NO_LIMITS;
      throw error;
    }
  }
}

function ruleFrom({ key, sentence, brief, schema }: Limit, { tool, record }: Refusal): NewRule {
  const [evidence, status] = [[uriOf(record)], isPlainName(tool) ? "active" : "suspect"] as const;
  return {
    id: ruleIdOf(key),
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

/** The tool's name is the one part of such a rule that an agent chooses, and a long one can be a sentence. */
function isPlainName(tool: string): boolean {
  return (
    /^[\w.-]{1,64}$/.test(tool) && (tool.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0) <= NAME_WORDS_MAX
  );
}
