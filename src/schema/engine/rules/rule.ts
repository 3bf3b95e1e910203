import { NESTING_MAX } from "../limits.js";
import { type Place, ROOT, SchemaError } from "../refusal.js";

/** One bit for each kind of JSON value, so that a set of kinds is a bit mask. */
export const KIND = { null: 1, true: 2, false: 4, number: 8, string: 16, array: 32, object: 64 } as const;
const EVERY_KIND = 127;

/** A schema as a logical formula, independent of the JSON Schema draft. "one" means that exactly one rule passes. */
export type Formula =
  | { readonly op: "all" | "any" | "one"; readonly rules: readonly Rule[] }
  | { readonly op: "not"; readonly rule: Rule }
  | { readonly op: "kinds"; readonly kinds: number }
  /** Values of this kind must satisfy `constraint`, whose type depends on the kind. Values of other kinds pass. */
  | { readonly op: "limit"; readonly kind: number; readonly draft: unknown }
  /** Validators disagree here: all of them accept `strict`, and none accepts more than `lenient`. */
  | { readonly op: "disputed"; readonly surely: Rule; readonly possibly: Rule };

/** What is known about a rule from the kind of a value alone. */
export interface Summary {
  /** `some` has the kinds in which some value may pass, and `every` the kinds in which every value passes. */
  readonly some: number;
  readonly every: number;
  readonly hasBranches: boolean;
  readonly height: number;
}

let count = 0;

/** A formula, and the location of the keyword that it came from. */
export class Rule {
  readonly id = count++;
  #summary: Summary | undefined;
  #negation: Rule | undefined;
  /** The operands, if this rule was made by `and`. */
  #members: readonly Rule[] | undefined;
  #conjunctions: Map<string, Rule> | undefined;

  constructor(
    readonly formula: Formula,
    readonly place: Place,
  ) {}

  /** Read this only after every reference has been resolved. */
  get summary(): Summary {
    return this.#summary ?? this.#summarise(0);
  }

  /** The rule that this one stands for, after following any chain of references. */
  get bare(): Rule {
    const { formula } = this;
    const isAlias = this.summary && formula.op === "all" && formula.rules.length === 1;
    return isAlias ? (formula.rules[0] as Rule).bare : this;
  }

  get not(): Rule {
    if (this === ANYTHING) return NOTHING;
    if (this === NOTHING) return ANYTHING;
    if (!this.#negation) {
      this.#negation = new Rule({ op: "not", rule: this }, this.place);
      this.#negation.#negation = this;
    }
    return this.#negation;
  }

  /** Returns the conjunction. The same operands always give the same object, so a recursive schema yields finitely many rules. */
  and(other: Rule): Rule {
    if (other === ANYTHING || this === NOTHING) return this;
    if (this === ANYTHING || other === NOTHING) return other;
    const distinct = new Set([this.bare, other.bare].flatMap((rule) => rule.#members ?? rule));
    distinct.delete(ANYTHING);
    const members = [...distinct].sort((a, b) => a.id - b.id);
    const [first = ANYTHING] = members;
    if (members.length < 2 || first === NOTHING) return first;
    if (members.some((rule) => rule.#negation && distinct.has(rule.#negation))) return NOTHING;
    const key = members.map(({ id }) => id).join();
    first.#conjunctions ??= new Map();
    let conjunction = first.#conjunctions.get(key);
    if (!conjunction) {
      conjunction = new Rule({ op: "all", rules: members }, first.place);
      conjunction.#members = members;
      first.#conjunctions.set(key, conjunction);
    }
    return conjunction;
  }

  #summarise(depth: number): Summary {
    const parts = (): Summary[] =>
      partsOf(this.formula).map((rule) => rule.#summary ?? rule.#summarise(depth + 1));
    const summary = depth > NESTING_MAX ? undefined : summarise(this.formula, parts());
    if (!summary || summary.height > NESTING_MAX) {
      const problem = `refers to itself, or through over ${NESTING_MAX} others, without entering a value`;
      throw new SchemaError("too-large", this.place, problem);
    }
    this.#summary = summary;
    return summary;
  }
}

export const ANYTHING: Rule = new Rule({ op: "kinds", kinds: EVERY_KIND }, ROOT);
export const NOTHING: Rule = new Rule({ op: "kinds", kinds: 0 }, ROOT);

export function allOf(rules: readonly Rule[], place: Place): Rule {
  const binding = rules.filter((rule) => rule !== ANYTHING);
  return binding.length > 1 ? new Rule({ op: "all", rules: binding }, place) : (binding[0] ?? ANYTHING);
}

export function anyOf(rules: readonly Rule[], place: Place): Rule {
  return rules.length === 1 ? (rules[0] as Rule) : new Rule({ op: "any", rules }, place);
}

export function ofKinds(kinds: number, place: Place): Rule {
  return new Rule({ op: "kinds", kinds }, place);
}

/** Returns a rule for a case in which validators disagree. See `Formula`. */
export function disputed(surely: Rule, possibly: Rule, place: Place): Rule {
  return new Rule({ op: "disputed", surely, possibly }, place);
}

function partsOf(formula: Formula): readonly Rule[] {
  if (formula.op === "disputed") return [formula.surely, formula.possibly];
  if (formula.op === "not") return [formula.rule];
  return "rules" in formula ? formula.rules : [];
}

function summarise(formula: Formula, parts: readonly Summary[]): Summary {
  const [some, every] = kindsOf(formula, parts);
  const isBranch = formula.op === "any" || formula.op === "one" || formula.op === "not";
  const height = parts.reduce((highest, part) => Math.max(highest, part.height), 0) + 1;
  return { some, every, hasBranches: isBranch || parts.some((part) => part.hasBranches), height };
}

function kindsOf(formula: Formula, parts: readonly Summary[]): [some: number, every: number] {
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
    case "limit":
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
