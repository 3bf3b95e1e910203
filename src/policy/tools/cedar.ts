// Parses and evaluates the Cedar policies in `tools.rules`. Rules that could never apply are rejected, so
// that a typo cannot silently disable a `forbid`.
import { createRequire } from "node:module";
import type * as Cedar from "@cedar-policy/cedar-wasm/nodejs";
import { invalidPolicy } from "../constitution/errors.js";
import { sha3 } from "../constitution/store.js";
import { cedarContext, decimalsInRules } from "./cedar-values.js";

const ENTITY_TYPES = { principal: "Agent", action: "Action", resource: "Server" } as const;

export interface CedarRule {
  readonly id: string;
  readonly text: string;
  readonly effect: Cedar.Effect;
  /** True for a `permit` with `@ask`, which makes the call wait for an operator's approval. */
  readonly asks: boolean;
  readonly advice: string | undefined;
  /** The tools that its scope names, or undefined if it applies to every tool. */
  readonly tools: readonly string[] | undefined;
  readonly conditions: readonly Cedar.Clause[];
}

interface CedarRequest {
  readonly agent: string;
  readonly tool: string;
  readonly server: string;
  readonly context: Record<string, unknown>;
}

/**
 * The rules that matched a call, or the error that stopped the evaluation. If a `forbid` matched, no `permit`
 * is listed.
 */
type Evaluation =
  { readonly matched: readonly CedarRule[] } | { readonly error: string; readonly rule?: CedarRule };

function loadCedar(): typeof Cedar {
  const require = createRequire(import.meta.url);
  // If calls into WebAssembly are inlined, Node 20 aborts when Cedar's memory grows, after a few thousand
  // verdicts.
  (require("node:v8") as typeof import("node:v8")).setFlagsFromString("--no-turbo-inline-js-wasm-calls");
  return require("@cedar-policy/cedar-wasm/nodejs");
}

/** A constitution's Cedar policies, parsed once. */
export class CedarRules {
  readonly rules: readonly CedarRule[];
  /** Whether any rule may read `context.paths`. If none does, paths need not be resolved. */
  readonly readsPaths: boolean;
  readonly #cedar = loadCedar();
  readonly #byId = new Map<string, CedarRule>();
  /** The text of each rule, with its annotations. */
  readonly #texts: readonly string[];
  readonly #setId: string;
  readonly #decimals: ReadonlySet<bigint>;

  constructor(texts: readonly string[]) {
    this.#texts = texts.flatMap((text) => this.#split(text));
    this.rules = this.#texts.map((text, index) => this.#parseRule(text, index));
    for (const rule of this.rules) {
      if (this.#byId.has(rule.id)) throw invalidPolicy(`tools.rules: two rules have the id "${rule.id}"`);
      this.#byId.set(rule.id, rule);
    }
    this.readsPaths = texts.some((text) => text.includes("paths"));
    this.#decimals = decimalsInRules(texts);
    this.#setId = sha3(JSON.stringify(texts));
    const staticPolicies = Object.fromEntries(this.rules.map(({ id, text }) => [id, text]));
    requireSuccess(this.#cedar.preparsePolicySet(this.#setId, { staticPolicies }));
  }

  evaluate({ agent, tool, server, context }: CedarRequest): Evaluation {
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
    // Any error fails the whole evaluation. Cedar itself would skip a `forbid` that fails, and allow the
    // call.
    const [failed] = errors;
    if (failed) return { error: failed.error.message, rule: this.#byId.get(failed.policyId) };
    return { matched: this.rules.filter(({ id }) => reason.includes(id)) };
  }

  /**
   * Returns the rules with each condition on `context` replaced by its most permissive outcome. A call that
   * these rules deny is denied by the real ones too, whatever its arguments.
   */
  mostPermissive(): string[] {
    return this.#texts.map((text) => this.#relax(text, '{"Var":"context"}'));
  }

  /** Returns the rules for a call whose effects are not known yet. A rule that reads them neither denies nor asks. */
  withoutEffects(): string[] {
    return this.#texts.map((text) => this.#relax(text, '"attr":"effects"', ["ask"]));
  }

  /** Gives each condition whose JSON contains `part` its most permissive outcome. The rule then loses `annotations`. */
  #relax(text: string, part: string, annotations: readonly string[] = []): string {
    const { json } = requireSuccess(this.#cedar.policyToJson(text));
    const reads = (condition: unknown): boolean => JSON.stringify(condition).includes(part);
    if (!json.conditions.some(reads)) return text;
    const outcome = { kind: "when" as const, body: { Value: json.effect === "permit" } };
    const kept = Object.entries(json.annotations ?? {}).filter(([name]) => !annotations.includes(name));
    const conditions = json.conditions.map((condition) => (reads(condition) ? outcome : condition));
    return requireSuccess(
      this.#cedar.policyToText({ ...json, conditions, annotations: Object.fromEntries(kept) }),
    ).text;
  }

  #split(text: string): string[] {
    const { policies, policy_templates } = requireSuccess(this.#cedar.policySetTextToParts(text), text);
    if (policy_templates.length > 0)
      throw invalidPolicy("tools.rules: a template with ?principal or ?resource never applies");
    return policies.toSorted((a, b) => text.indexOf(a) - text.indexOf(b));
  }

  #parseRule(text: string, index: number): CedarRule {
    const { json } = requireSuccess(this.#cedar.policyToJson(text));
    const { effect, conditions, annotations = {} } = json;
    requireReachable(json);
    const unknown = Object.keys(annotations).find((name) => !["id", "ask", "advice"].includes(name));
    // Unknown annotations are rejected, because a `permit` with a misspelt @ask would allow the call
    // outright.
    if (unknown)
      throw invalidPolicy(`tools.rules: @${unknown} is unknown`, "the annotations are @id, @ask and @advice");
    if (effect === "forbid" && "ask" in annotations)
      throw invalidPolicy("tools.rules: @ask belongs on a permit");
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

/** The entities that a scope names, or undefined if it covers all. */
function entitiesIn(scope: Cedar.PolicyJson[keyof typeof ENTITY_TYPES]): Cedar.TypeAndId[] | undefined {
  const named = "entities" in scope ? scope.entities : "entity" in scope ? [scope.entity] : undefined;
  return named?.map((entity) => ("__entity" in entity ? entity.__entity : entity));
}

/** Rejects a rule whose scope no request can match. Such a `forbid` would silently protect nothing. */
function requireReachable(policy: Cedar.PolicyJson): void {
  for (const part of ["principal", "action", "resource"] as const) {
    const scope = policy[part];
    const hint = `the ${part} is ${ENTITY_TYPES[part]}::"NAME"`;
    if (scope.op === "is" && scope.entity_type !== ENTITY_TYPES[part])
      throw invalidPolicy(`tools.rules: ${part} is ${scope.entity_type} never applies`, hint);
    const named = entitiesIn(scope.op === "is" && scope.in ? { op: "in", ...scope.in } : scope);
    for (const { type, id } of named ?? []) {
      const never = `tools.rules: ${type}::${JSON.stringify(id)} never applies`;
      if (type !== ENTITY_TYPES[part]) throw invalidPolicy(never, hint);
      if (id.includes("*"))
        throw invalidPolicy(
          never,
          `Cedar has no * in a name; list each, leave the ${part} open, or name the Server`,
        );
    }
  }
}

type CedarAnswer = { type: "success" } | { type: "failure"; errors: Cedar.DetailedError[] };

/** Returns a successful answer from Cedar, or throws its error with the line in `source`. */
function requireSuccess<Given extends CedarAnswer>(
  answer: Given,
  source = "",
): Extract<Given, { type: "success" }> {
  if (answer.type === "success") return answer as Extract<Given, { type: "success" }>;
  const [error] = answer.errors;
  const [place] = error?.sourceLocations ?? [];
  const line = place && Buffer.from(source).subarray(0, place.start).toString().split("\n").length;
  const hint = [place?.label, error?.help].filter(Boolean).join("; ");
  throw invalidPolicy(`tools.rules${line ? `, line ${line}` : ""}: ${error?.message}`, hint || undefined);
}
