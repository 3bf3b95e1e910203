import { ROOT_LOCATION, SchemaError, type SchemaLocation } from "../errors.js";
import { NESTING_MAX } from "../limits.js";

/** One bit for each kind of JSON value, so that a set of kinds is a bit mask. */
export const JSON_KIND = {
  null: 1,
  true: 2,
  false: 4,
  number: 8,
  string: 16,
  array: 32,
  object: 64,
} as const;
const EVERY_KIND = 127;

/**
 * A schema as a logical formula, independent of the JSON Schema draft. "one" means that exactly one rule
 * passes.
 */
type Formula =
  | { readonly op: "all" | "any" | "one"; readonly rules: readonly SchemaRule[] }
  | { readonly op: "not"; readonly rule: SchemaRule }
  | { readonly op: "kinds"; readonly kinds: number }
  /**
   * Values of this kind must satisfy `constraint`, whose type depends on the kind. Values of other kinds
   * pass.
   */
  | { readonly op: "constraint"; readonly kind: number; readonly constraint: unknown }
  /** Validators disagree here: all of them accept `strict`, and none accepts more than `lenient`. */
  | { readonly op: "disputed"; readonly strict: SchemaRule; readonly lenient: SchemaRule };

/** What is known about a rule from the kind of a value alone. */
interface RuleSummary {
  /** `some` has the kinds in which some value may pass, and `every` the kinds in which every value passes. */
  readonly some: number;
  readonly every: number;
  readonly hasBranches: boolean;
  readonly height: number;
}

let count = 0;

/** A formula, and the location of the keyword that it came from. */
export class SchemaRule {
  readonly id = count++;
  #summary: RuleSummary | undefined;
  #negation: SchemaRule | undefined;
  /** The operands, if this rule was made by `and`. */
  #members: readonly SchemaRule[] | undefined;
  #conjunctions: Map<string, SchemaRule> | undefined;

  constructor(
    readonly formula: Formula,
    readonly location: SchemaLocation,
  ) {}

  /** Read this only after every reference has been resolved. */
  get summary(): RuleSummary {
    return this.#summary ?? this.#summarise(0);
  }

  /** The rule that this one stands for, after following any chain of references. */
  get dereferenced(): SchemaRule {
    const { formula } = this;
    const isAlias = this.summary && formula.op === "all" && formula.rules.length === 1;
    return isAlias ? (formula.rules[0] as SchemaRule).dereferenced : this;
  }

  get not(): SchemaRule {
    if (this === ANYTHING) return NOTHING;
    if (this === NOTHING) return ANYTHING;
    if (!this.#negation) {
      this.#negation = new SchemaRule({ op: "not", rule: this }, this.location);
      this.#negation.#negation = this;
    }
    return this.#negation;
  }

  /**
   * Returns the conjunction. The same operands always give the same object, so a recursive schema yields
   * finitely many rules.
   */
  and(other: SchemaRule): SchemaRule {
    if (other === ANYTHING || this === NOTHING) return this;
    if (this === ANYTHING || other === NOTHING) return other;
    const distinct = new Set(
      [this.dereferenced, other.dereferenced].flatMap((rule) => rule.#members ?? rule),
    );
    distinct.delete(ANYTHING);
    const members = [...distinct].sort((a, b) => a.id - b.id);
    const [first = ANYTHING] = members;
    if (members.length < 2 || first === NOTHING) return first;
    if (members.some((rule) => rule.#negation && distinct.has(rule.#negation))) return NOTHING;
    const key = members.map(({ id }) => id).join();
    first.#conjunctions ??= new Map();
    let conjunction = first.#conjunctions.get(key);
    if (!conjunction) {
      conjunction = new SchemaRule({ op: "all", rules: members }, first.location);
      conjunction.#members = members;
      first.#conjunctions.set(key, conjunction);
    }
    return conjunction;
  }

  #summarise(depth: number): RuleSummary {
    const parts = (): RuleSummary[] =>
      partsOf(this.formula).map((rule) => rule.#summary ?? rule.#summarise(depth + 1));
    const summary = depth > NESTING_MAX ? undefined : summarise(this.formula, parts());
    if (!summary || summary.height > NESTING_MAX) {
      const problem = `refers to itself, or through over ${NESTING_MAX} others, without entering a value`;
      throw new SchemaError("too-large", this.location, problem);
    }
    this.#summary = summary;
    return summary;
  }
}

export const ANYTHING: SchemaRule = new SchemaRule({ op: "kinds", kinds: EVERY_KIND }, ROOT_LOCATION);
export const NOTHING: SchemaRule = new SchemaRule({ op: "kinds", kinds: 0 }, ROOT_LOCATION);

export function allOfRules(rules: readonly SchemaRule[], location: SchemaLocation): SchemaRule {
  const nontrivial = rules.filter((rule) => rule !== ANYTHING);
  return nontrivial.length > 1
    ? new SchemaRule({ op: "all", rules: nontrivial }, location)
    : (nontrivial[0] ?? ANYTHING);
}

export function anyOfRules(rules: readonly SchemaRule[], location: SchemaLocation): SchemaRule {
  return rules.length === 1 ? (rules[0] as SchemaRule) : new SchemaRule({ op: "any", rules }, location);
}

export function ofKinds(kinds: number, location: SchemaLocation): SchemaRule {
  return new SchemaRule({ op: "kinds", kinds }, location);
}

/** Returns a rule for a case in which validators disagree. See `Formula`. */
export function disputed(strict: SchemaRule, lenient: SchemaRule, location: SchemaLocation): SchemaRule {
  return new SchemaRule({ op: "disputed", strict, lenient }, location);
}

function partsOf(formula: Formula): readonly SchemaRule[] {
  if (formula.op === "disputed") return [formula.strict, formula.lenient];
  if (formula.op === "not") return [formula.rule];
  return "rules" in formula ? formula.rules : [];
}

function summarise(formula: Formula, parts: readonly RuleSummary[]): RuleSummary {
  const [some, every] = kindsOf(formula, parts);
  const isBranch = formula.op === "any" || formula.op === "one" || formula.op === "not";
  const height = parts.reduce((highest, part) => Math.max(highest, part.height), 0) + 1;
  return { some, every, hasBranches: isBranch || parts.some((part) => part.hasBranches), height };
}

function kindsOf(formula: Formula, parts: readonly RuleSummary[]): [some: number, every: number] {
  const inAll = (side: "some" | "every"): number =>
    parts.reduce((kinds, part) => kinds & part[side], EVERY_KIND);
  const inAny = (side: "some" | "every"): number => parts.reduce((kinds, part) => kinds | part[side], 0);
  const inTwo = (side: "some" | "every"): number => {
    let [once, twice] = [0, 0];
    for (const part of parts) [once, twice] = [once | part[side], twice | (once & part[side])];
    return twice;
  };
  switch (formula.op) {
    case "kinds":
      return [formula.kinds, formula.kinds];
    case "constraint":
      return [EVERY_KIND, EVERY_KIND ^ formula.kind];
    case "all":
      return [inAll("some"), inAll("every")];
    case "any":
      return [inAny("some"), inAny("every")];
    case "one":
      return [inAny("some") & ~inTwo("every"), inAny("every") & ~inTwo("some")];
    case "not":
      return [EVERY_KIND ^ inAny("every"), EVERY_KIND ^ inAny("some")];
    case "disputed":
      return [inAny("some"), inAll("every")];
  }
}
