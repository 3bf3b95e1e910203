import { compileArgumentCheck } from "./argument-schemas.js";
import { CedarRules, type Rule } from "./cedar.js";
import { type ArgumentSchema, anyOf, argumentsWhere } from "./cedar-schemas.js";
import type { Constitution } from "./model.js";
import { matchesAny } from "./patterns.js";
import { demandsOf } from "./schema-demands.js";
import { compileStandingDenial, type StandingDenial } from "./standing-denials.js";
import { sha3 } from "./store.js";

/** One thing that a constitution asks of one tool. Nothing in it comes from a call's arguments. */
export interface Limit {
  /** The same in every constitution that has this limit. */
  readonly key: string;
  readonly sentence: string;
  /** To follow the tool's name. */
  readonly brief: string;
  /** All arguments that could pass meet it. `true`, if no schema can say more than that. */
  readonly schema: ArgumentSchema;
}

export interface RefusedCall {
  readonly tool: string;
  /** As the verdict names it. */
  readonly rule: string;
  /** Undefined once they are erased. */
  readonly arguments?: unknown;
}

interface Candidate extends Omit<Limit, "key"> {
  /** What makes it this limit and no other. */
  readonly source: unknown;
  explains(call: RefusedCall): boolean;
}

/** Takes a constitution's tool policy apart, so that an agent can learn the part that refused it. */
export class Limits {
  readonly #rules: readonly Rule[];
  readonly #denial: StandingDenial;
  readonly #known = new Map<string, (Candidate & Limit)[]>();

  constructor(
    private readonly constitution: Pick<Constitution, "tools" | "servers">,
    agent: string,
  ) {
    const { rules } = constitution.tools;
    this.#rules = rules.length > 0 ? new CedarRules(rules).rules : [];
    // A rule reaches all of an agent's hosts, so a ban must hold even for a host's own tool.
    this.#denial = compileStandingDenial(constitution, { agent, host: "any" });
  }

  /** None for a refusal that may not come again, as for a budget or a level. */
  behind(call: RefusedCall): Limit[] {
    return this.#of(call.tool)
      .filter((limit) => limit.explains(call))
      .map(({ key, sentence, brief, schema }) => ({ key, sentence, brief, schema }));
  }

  has(key: string, tool: string): boolean {
    return this.#of(tool).some((limit) => limit.key === key);
  }

  #of(tool: string): (Candidate & Limit)[] {
    const limits =
      this.#known.get(tool) ??
      (this.#ban(tool) ?? [...this.#demands(tool), ...this.#conditions(tool)]).map((limit) => ({
        ...limit,
        key: sha3(JSON.stringify([tool, limit.source])),
      }));
    this.#known.set(tool, limits);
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

  #demands(tool: string): Candidate[] {
    return Object.entries(this.constitution.tools.schemas)
      .flatMap(([pattern, schema]) => (matchesAny([pattern], tool) ? demandsOf(schema) : []))
      .map(({ clause, brief, schema }) => ({
        source: schema,
        sentence: `When you call ${tool}, ${clause}.`,
        brief,
        schema,
        explains: breakerOf(schema),
      }));
  }

  #conditions(tool: string): Candidate[] {
    const rules = this.#rules.filter(({ tools }) => tools?.includes(tool) ?? true);
    const forbids = rules
      .filter(({ effect }) => effect === "forbid")
      .map((forbid) => ({
        source: [forbid.text, forbid.advice],
        sentence: forbid.advice
          ? `When you call ${tool}: ${forbid.advice}`
          : `A call of ${tool} is refused ${termsOf(forbid)}.`,
        brief: forbid.advice ?? `refused ${termsOf(forbid)}`,
        schema: argumentsWhere(forbid.conditions, false),
        explains: ({ rule }: RefusedCall) => rule === `tools.rules: ${forbid.id}`,
      }));
    const { allow, ask } = this.constitution.tools;
    const permits = rules.filter(({ effect }) => effect === "permit");
    if (permits.every(({ asks }) => asks) || matchesAny([...allow, ...ask], tool)) return forbids;
    const terms = permits.map((permit) => permit.advice ?? termsOf(permit)).join(", or ");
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

function breakerOf(schema: ArgumentSchema): Candidate["explains"] {
  let check: ((args: unknown) => string | undefined) | undefined;
  return ({ rule, arguments: args }) => {
    if (rule !== "schema" || args === undefined) return false;
    try {
      check ??= compileArgumentCheck(schema);
      return check(args) !== undefined;
    } catch {
      return false; // It took too long to tell.
    }
  };
}

/** A rule's `when` and `unless`, with each argument under its own name. */
function termsOf({ text }: Rule): string {
  return text
    .replace(/^[^)]*\)\s*|;\s*$/g, "")
    .replace(/context\.args has \w+ &&\s*|context\.args\./g, "")
    .replace(/\b(when|unless)\s*\{\s*(.*?)\s*\}/gs, "$1 $2")
    .replace(/\s+/g, " ");
}
