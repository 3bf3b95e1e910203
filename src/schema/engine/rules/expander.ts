import { ALTERNATIVES_MAX, type WorkBudget } from "../limits.js";
import type { TypeDomain } from "./domain.js";
import type { SchemaRule } from "./rule.js";

interface ExpanderOptions<Constraint> {
  /**
   * The lenient expander for the same type, which admits all that any validator would. Absent in the lenient
   * one itself.
   */
  readonly lenient?: RuleExpander<Constraint>;
  /** True only if no value satisfies the constraint. It may miss some empty constraints. */
  isEmpty(constraint: Constraint): boolean;
}

/**
 * Expands a rule, for one JSON type, into disjunctive normal form: a list of constraints, of which a value
 * must satisfy one.
 */
export class RuleExpander<Constraint> {
  readonly #domain: TypeDomain<Constraint>;
  readonly #options: ExpanderOptions<Constraint>;
  readonly #work: WorkBudget;
  readonly #cache = new Map<SchemaRule, readonly Constraint[]>();
  readonly #complements = new Map<SchemaRule, readonly Constraint[]>();

  constructor(domain: TypeDomain<Constraint>, options: ExpanderOptions<Constraint>, work: WorkBudget) {
    this.#domain = domain;
    this.#options = options;
    this.#work = work;
  }

  alternatives(rule: SchemaRule): readonly Constraint[] {
    return this.narrow(this.#domain.everything, rule);
  }

  /** Returns alternatives that cover the values in `constraint` which pass `rule`. */
  narrow(constraint: Constraint, rule: SchemaRule): readonly Constraint[] {
    const { some, every } = rule.summary;
    if (every & this.#domain.kind) return [constraint];
    if (!(some & this.#domain.kind)) return [];
    const isUnconstrained = constraint === this.#domain.everything;
    const { location } = this.#work;
    const alternatives = (isUnconstrained && this.#cache.get(rule)) || this.#passing(constraint, rule);
    if (isUnconstrained) this.#cache.set(rule, alternatives);
    // Restore the location, so that an error names the keyword that multiplies alternatives and not its last
    // branch.
    this.#work.location = location;
    return alternatives;
  }

  #passing(constraint: Constraint, { formula, location }: SchemaRule): readonly Constraint[] {
    this.#work.location = location;
    this.#work.spend(20);
    switch (formula.op) {
      case "constraint":
        return this.#intersect(constraint, formula.constraint as Constraint);
      case "all":
        return this.#all([constraint], formula.rules);
      case "any":
        return this.#any(constraint, formula.rules, (rule) => this.narrow(constraint, rule));
      case "one":
        return this.#one(constraint, formula.rules);
      case "not":
        // Most negations come from a oneOf whose branches are already disjoint, and so need no complement.
        return this.#excludes(constraint, formula.rule)
          ? [constraint]
          : this.#failing(constraint, formula.rule);
      case "disputed":
        return this.narrow(constraint, this.#options.lenient ? formula.strict : formula.lenient);
      case "kinds":
        throw new Error("unreachable: the rule's summary handles kinds");
    }
  }

  #one(constraint: Constraint, rules: readonly SchemaRule[]): readonly Constraint[] {
    // The lenient expander may admit too much, so it can treat oneOf as anyOf.
    if (!this.#options.lenient || this.#listDistinctValues(rules))
      return this.#any(constraint, rules, (rule) => this.narrow(constraint, rule));
    return this.#any(constraint, rules, (rule, chosen) => {
      const others = rules.filter((_, index) => index !== chosen).map(({ not }) => not);
      this.#work.spend(2 * others.length);
      return this.#all(this.narrow(constraint, rule), others);
    });
  }

  /**
   * True if the rules are disjoint enumerations. Schemas write long enums as a oneOf of titled constants, and
   * comparing every pair of those would be too slow.
   */
  #listDistinctValues(rules: readonly SchemaRule[]): boolean {
    const { listed } = this.#domain;
    if (!listed) return false;
    const seen = new Set<unknown>();
    return rules.every((rule) =>
      this.#options.lenient?.alternatives(rule).every((constraint) => {
        const [values, before] = [listed(constraint), seen.size];
        this.#work.spend(5 * (values?.size ?? 1));
        for (const value of values ?? []) seen.add(value);
        return seen.size - before === values?.size;
      }),
    );
  }

  #excludes(constraint: Constraint, rule: SchemaRule): boolean {
    return (this.#options.lenient ?? this).narrow(constraint, rule).every(this.#options.isEmpty);
  }

  /** Returns alternatives that cover the values in `constraint` which fail `rule`. */
  #failing(constraint: Constraint, rule: SchemaRule): readonly Constraint[] {
    const { formula } = rule;
    this.#work.location = rule.location;
    const failAll = (rules: readonly SchemaRule[]): readonly Constraint[] =>
      this.#all(
        [constraint],
        rules.map(({ not }) => not),
      );
    switch (formula.op) {
      case "constraint":
        return this.#any(constraint, this.#complement(rule, formula.constraint as Constraint), (part) =>
          this.#intersect(constraint, part),
        );
      case "all":
        return this.#any(constraint, formula.rules, ({ not }) => this.narrow(constraint, not));
      case "any":
        return failAll(formula.rules);
      case "one": {
        const twice = this.#any(constraint, formula.rules, (first, index) =>
          this.narrow(constraint, first).flatMap((part) =>
            this.#any(part, formula.rules.slice(index + 1), (second) => this.narrow(part, second)),
          ),
        );
        return [...failAll(formula.rules), ...twice];
      }
      case "disputed":
        return this.narrow(constraint, (this.#options.lenient ? formula.lenient : formula.strict).not);
      case "not":
      case "kinds":
        throw new Error("unreachable: SchemaRule.not and the rule's summary handle these");
    }
  }

  #complement(rule: SchemaRule, constraint: Constraint): readonly Constraint[] {
    const withDefaults = (fields: Partial<Constraint>): Constraint => ({
      ...this.#domain.everything,
      ...fields,
    });
    if (!this.#complements.has(rule))
      this.#complements.set(rule, this.#domain.complement(constraint, this.#work).map(withDefaults));
    return this.#complements.get(rule) as readonly Constraint[];
  }

  #intersect(a: Constraint, b: Constraint): readonly Constraint[] {
    this.#work.spend(20);
    const both = this.#domain.intersect(a, b, this.#work);
    return both ? [both] : [];
  }

  #all(alternatives: readonly Constraint[], rules: readonly SchemaRule[]): readonly Constraint[] {
    let left = alternatives;
    for (const rule of rules) {
      if (left.length === 0) break;
      const narrowed = new Set<Constraint>();
      for (const constraint of left) this.#collect(narrowed, this.narrow(constraint, rule), left.length > 1);
      left = [...narrowed];
    }
    return left;
  }

  #any<Branch>(
    constraint: Constraint,
    branches: readonly Branch[],
    narrowBy: (branch: Branch, index: number) => readonly Constraint[],
  ): readonly Constraint[] {
    const found = new Set<Constraint>();
    for (const [index, branch] of branches.entries()) {
      this.#collect(found, narrowBy(branch, index), true);
      if (found.has(constraint)) return [constraint]; // The other branches can only add subsets of it.
    }
    return [...found];
  }

  /**
   * Adds alternatives to `found`. Branches multiply, so empty ones are dropped at once. An empty alternative
   * that is not a branch is kept, so that the error can say what is contradictory.
   */
  #collect(found: Set<Constraint>, alternatives: readonly Constraint[], isBranch: boolean): void {
    this.#work.spend(5);
    for (const constraint of alternatives)
      if (!(isBranch && this.#options.isEmpty(constraint))) found.add(constraint);
    if (found.size > ALTERNATIVES_MAX)
      throw this.#work.exceeded(`expands to over ${ALTERNATIVES_MAX} alternatives`);
  }
}
