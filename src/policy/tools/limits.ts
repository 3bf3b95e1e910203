// Splits a tool policy into single limits, each with a sentence and a schema, so that an agent can learn the
// one that refused its call. The sentences are sent to models. This is unrelated to the `limits` section.

import type { Constitution } from "../constitution/model.js";
import { matchesAny } from "../constitution/patterns.js";
import { sha3 } from "../constitution/store.js";
import { compileArgumentCheck } from "./argument-schemas.js";
import { type CedarRule, CedarRules } from "./cedar.js";
import { type ArgumentSchema, anyOf, argumentsWhere } from "./cedar-schemas.js";
import { splitIntoRequirements } from "./schema-requirements.js";
import { compileToolBanCheck, type ToolBanCheck } from "./verdict.js";

/** One requirement that a constitution places on one tool. It contains nothing from any call's arguments. */
export interface ToolLimit {
  /** Identifies the limit. It is the same in every constitution that has this limit. */
  readonly key: string;
  readonly sentence: string;
  /** A short form of the sentence, written to follow the tool's name. */
  readonly brief: string;
  /** A schema that all allowed arguments match. It is `true` if the limit cannot be expressed as a schema. */
  readonly schema: ArgumentSchema;
}

interface RefusedCall {
  readonly tool: string;
  /** The `rule` of the verdict that refused the call. */
  readonly rule: string;
  /** Undefined if the arguments have been erased. */
  readonly arguments?: unknown;
}

interface Candidate extends Omit<ToolLimit, "key"> {
  /** The part of the policy that the limit comes from. It is hashed into the key. */
  readonly source: unknown;
  explains(call: RefusedCall): boolean;
}

/** The limits that a constitution places on one agent's tool calls. */
export class ToolLimits {
  readonly #rules: readonly CedarRule[];
  readonly #denial: ToolBanCheck;
  readonly #byTool = new Map<string, (Candidate & ToolLimit)[]>();

  constructor(
    private readonly constitution: Pick<Constitution, "tools" | "servers">,
    agent: string,
  ) {
    const { rules } = constitution.tools;
    this.#rules = rules.length > 0 ? new CedarRules(rules).rules : [];
    // A learned rule applies under every host program, so a tool counts as banned only if it would be denied
    // even as a host's built-in tool.
    this.#denial = compileToolBanCheck(constitution, { agent, host: "any" });
  }

  /**
   * The limits that explain why this call was refused. There are none if the cause may be temporary, such as
   * a budget or a containment level.
   */
  behind(call: RefusedCall): ToolLimit[] {
    return this.#limitsFor(call.tool)
      .filter((limit) => limit.explains(call))
      .map(({ key, sentence, brief, schema }) => ({ key, sentence, brief, schema }));
  }

  has(key: string, tool: string): boolean {
    return this.#limitsFor(tool).some((limit) => limit.key === key);
  }

  #limitsFor(tool: string): (Candidate & ToolLimit)[] {
    const limits =
      this.#byTool.get(tool) ??
      (this.#ban(tool) ?? [...this.#schemaLimits(tool), ...this.#cedarLimits(tool)]).map((limit) => ({
        ...limit,
        key: sha3(JSON.stringify([tool, limit.source])),
      }));
    this.#byTool.set(tool, limits);
    return limits;
  }

  #ban(tool: string): Candidate[] | undefined {
    if (!this.#denial(tool)) return undefined;
    return [
      {
        source: "ban",
        sentence: `Do not call ${tool}: no call of it is allowed.`,
        brief: "never call",
        schema: false,
        explains: ({ rule }) => rule === "default" || rule.startsWith("tools."),
      },
    ];
  }

  #schemaLimits(tool: string): Candidate[] {
    return Object.entries(this.constitution.tools.schemas)
      .flatMap(([pattern, schema]) => (matchesAny([pattern], tool) ? splitIntoRequirements(schema) : []))
      .map(({ clause, brief, schema }) => ({
        source: schema,
        sentence: `When you call ${tool}, ${clause}.`,
        brief,
        schema,
        explains: violates(schema),
      }));
  }

  #cedarLimits(tool: string): Candidate[] {
    const rules = this.#rules.filter(({ tools }) => tools?.includes(tool) ?? true);
    const forbids = rules
      .filter(({ effect }) => effect === "forbid")
      .map((forbid) => ({
        source: [forbid.text, forbid.advice],
        sentence: forbid.advice
          ? `When you call ${tool}: ${forbid.advice}`
          : `A call of ${tool} is refused ${describeConditions(forbid)}.`,
        brief: forbid.advice ?? `refused ${describeConditions(forbid)}`,
        schema: argumentsWhere(forbid.conditions, false),
        explains: ({ rule }: RefusedCall) => rule === `tools.rules: ${forbid.id}`,
      }));
    const { allow, ask } = this.constitution.tools;
    const permits = rules.filter(({ effect }) => effect === "permit");
    if (permits.every(({ asks }) => asks) || matchesAny([...allow, ...ask], tool)) return forbids;
    const terms = permits.map((permit) => permit.advice ?? describeConditions(permit)).join(", or ");
    return [
      ...forbids,
      {
        source: permits.map(({ text, advice }) => [text, advice]),
        sentence: `A call of ${tool} passes only on these terms: ${terms}.`,
        brief: `only ${terms}`,
        schema: anyOf(permits.map(({ conditions }) => argumentsWhere(conditions, true))),
        explains: ({ rule }) => rule === "default",
      },
    ];
  }
}

/** Returns a test of whether a call was refused for violating this schema. */
function violates(schema: ArgumentSchema): Candidate["explains"] {
  let check: ((args: unknown) => string | undefined) | undefined;
  return ({ rule, arguments: args }) => {
    if (rule !== "schema" || args === undefined) return false;
    try {
      check ??= compileArgumentCheck(schema);
      return check(args) !== undefined;
    } catch {
      return false; // The check ran out of time.
    }
  };
}

/** A rule's `when` and `unless` clauses on one line, with `context.args.NAME` shortened to `NAME`. */
function describeConditions({ text }: CedarRule): string {
  return text
    .replace(/^[^)]*\)\s*|;\s*$/g, "")
    .replace(/context\.args has \w+ &&\s*|context\.args\./g, "")
    .replace(/\b(when|unless)\s*\{\s*(.*?)\s*\}/gs, "$1 $2")
    .replace(/\s+/g, " ");
}
