import { createRequire } from "node:module";
import type * as Cedar from "@cedar-policy/cedar-wasm/nodejs";
import { cedarContext, decimalsInRules } from "./cedar-values.js";
import { invalid } from "./errors.js";
import { sha3 } from "./store.js";

const ENTITY_TYPES = { principal: "Agent", action: "Action", resource: "Server" } as const;

export interface Rule {
  readonly id: string;
  readonly text: string;
  readonly effect: Cedar.Effect;
  /** A permit that holds the call for an operator. */
  readonly asks: boolean;
  readonly advice: string | undefined;
  /** The tools that it names; undefined if it is about all. */
  readonly tools: readonly string[] | undefined;
  readonly conditions: readonly Cedar.Clause[];
}

export interface Request {
  readonly agent: string;
  readonly tool: string;
  readonly server: string;
  readonly context: Record<string, unknown>;
}

/** The rules whose conditions hold. If a forbid does, no permit is listed. */
export type Evaluation =
  { readonly matched: readonly Rule[] } | { readonly error: string; readonly rule?: Rule };

function loadCedar(): typeof Cedar {
  const require = createRequire(import.meta.url);
  // With such a call inlined, Node 20 aborts when Cedar's memory grows after some thousand verdicts.
  (require("node:v8") as typeof import("node:v8")).setFlagsFromString("--no-turbo-inline-js-wasm-calls");
  return require("@cedar-policy/cedar-wasm/nodejs");
}

/** A constitution's Cedar policies, parsed once. */
export class CedarRules {
  readonly rules: readonly Rule[];
  readonly readsPaths: boolean;
  readonly #cedar = loadCedar();
  readonly #byId = new Map<string, Rule>();
  /** One for each rule, with its annotations. */
  readonly #texts: readonly string[];
  readonly #setId: string;
  readonly #decimals: ReadonlySet<bigint>;

  constructor(texts: readonly string[]) {
    this.#texts = texts.flatMap((text) => this.#split(text));
    this.rules = this.#texts.map((text, index) => this.#describe(text, index));
    for (const rule of this.rules) {
      if (this.#byId.has(rule.id)) throw invalid(`tools.rules: two rules have the id "${rule.id}"`);
      this.#byId.set(rule.id, rule);
    }
    this.readsPaths = texts.some((text) => text.includes("paths"));
    this.#decimals = decimalsInRules(texts);
    this.#setId = sha3(JSON.stringify(texts));
    const staticPolicies = Object.fromEntries(this.rules.map(({ id, text }) => [id, text]));
    succeeded(this.#cedar.preparsePolicySet(this.#setId, { staticPolicies }));
  }

  evaluate({ agent, tool, server, context }: Request): Evaluation {
    const answer = this.#cedar.statefulIsAuthorized({
      principal: { type: "Agent", id: agent },
      action: { type: "Action", id: tool },
      resource: { type: "Server", id: server },
      context: cedarContext(context, this.#decimals),
      preparsedPolicySetId: this.#setId,
      entities: [],
    });
    if (answer.type === "failure") return { error: answer.errors[0]?.message ?? "Cedar failed" };
    const { reason, errors } = answer.response.diagnostics;
    // Cedar skips a forbid that fails, and would allow.
    const [failed] = errors;
    if (failed) return { error: failed.error.message, rule: this.#byId.get(failed.policyId) };
    return { matched: this.rules.filter(({ id }) => reason.includes(id)) };
  }

  /** The same rules, as if each call's arguments and counts were the best for it. No call fares better under the real ones. */
  atBest(): string[] {
    return this.#texts.map((text) => {
      const { json } = succeeded(this.#cedar.policyToJson(text));
      const conditions = json.conditions.map((condition) =>
        JSON.stringify(condition).includes('{"Var":"context"}')
          ? { kind: "when" as const, body: { Value: json.effect === "permit" } }
          : condition,
      );
      return succeeded(this.#cedar.policyToText({ ...json, conditions })).text;
    });
  }

  #split(text: string): string[] {
    const { policies, policy_templates } = succeeded(this.#cedar.policySetTextToParts(text), text);
    if (policy_templates.length > 0)
      throw invalid("tools.rules: a template with ?principal or ?resource never applies");
    return policies.toSorted((a, b) => text.indexOf(a) - text.indexOf(b));
  }

  #describe(text: string, index: number): Rule {
    const { json } = succeeded(this.#cedar.policyToJson(text));
    const { effect, conditions, annotations = {} } = json;
    requireReachable(json);
    const unknown = Object.keys(annotations).find((name) => !["id", "ask", "advice"].includes(name));
    // A misspelt @ask would allow.
    if (unknown)
      throw invalid(`tools.rules: @${unknown} is unknown`, "the annotations are @id, @ask and @advice");
    if (effect === "forbid" && "ask" in annotations) throw invalid("tools.rules: @ask belongs on a permit");
    return {
      id: annotations.id || `#${index + 1}`,
      text: text.replace(/^\s*(?:@\w+(?:\("(?:[^"\\]|\\.)*"\))?\s*)*/, "").replace(/\s*\n\s*/g, "\n"),
      effect,
      asks: "ask" in annotations,
      advice: annotations.advice ?? undefined,
      tools: entitiesIn(json.action)?.map(({ id }) => id),
      conditions,
    };
  }
}

/** Undefined if the scope is about all. */
function entitiesIn(scope: Cedar.PolicyJson[keyof typeof ENTITY_TYPES]): Cedar.TypeAndId[] | undefined {
  const named = "entities" in scope ? scope.entities : "entity" in scope ? [scope.entity] : undefined;
  return named?.map((entity) => ("__entity" in entity ? entity.__entity : entity));
}

/** A forbid that no request can meet would guard nothing, in silence. */
function requireReachable(policy: Cedar.PolicyJson): void {
  for (const part of ["principal", "action", "resource"] as const) {
    const scope = policy[part];
    const cure = `the ${part} is ${ENTITY_TYPES[part]}::"NAME"`;
    if (scope.op === "is" && scope.entity_type !== ENTITY_TYPES[part])
      throw invalid(`tools.rules: ${part} is ${scope.entity_type} never applies`, cure);
    const named = entitiesIn(scope.op === "is" && scope.in ? { op: "in", ...scope.in } : scope);
    for (const { type, id } of named ?? []) {
      const never = `tools.rules: ${type}::${JSON.stringify(id)} never applies`;
      if (type !== ENTITY_TYPES[part]) throw invalid(never, cure);
      if (id.includes("*"))
        throw invalid(
          never,
          `Cedar has no * in a name; list each, leave the ${part} open, or name the Server`,
        );
    }
  }
}

type Answer = { type: "success" } | { type: "failure"; errors: Cedar.DetailedError[] };

function succeeded<Given extends Answer>(answer: Given, source = ""): Extract<Given, { type: "success" }> {
  if (answer.type === "success") return answer as Extract<Given, { type: "success" }>;
  const [error] = answer.errors;
  const [place] = error?.sourceLocations ?? [];
  const line = place && Buffer.from(source).subarray(0, place.start).toString().split("\n").length;
  const hint = [place?.label, error?.help].filter(Boolean).join("; ");
  throw invalid(`tools.rules${line ? `, line ${line}` : ""}: ${error?.message}`, hint || undefined);
}
