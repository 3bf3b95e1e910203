import { ALTERNATIVES_MAX, type Effort } from "../limits.js";
import type { Domain } from "./domain.js";
import type { Rule } from "./rule.js";

export interface Reading<Draft> {
  /** The lenient expander for the same type, which admits all that any validator would. Absent in the lenient one itself. */
  readonly generous?: Narrower<Draft>;
  /** True only if no value satisfies the constraint. It may miss some empty constraints. */
  isVoid(draft: Draft): boolean;
}

/** Expands a rule, for one JSON type, into disjunctive normal form: a list of constraints, of which a value must satisfy one. */
export class Narrower<Draft> {
  readonly #domain: Domain<Draft>;
  readonly #reading: Reading<Draft>;
  readonly #effort: Effort;
  readonly #known = new Map<Rule, readonly Draft[]>();
  readonly #outsides = new Map<Rule, readonly Draft[]>();

  constructor(domain: Domain<Draft>, reading: Reading<Draft>, effort: Effort) {
    this.#domain = domain;
    this.#reading = reading;
    this.#effort = effort;
  }

  drafts(rule: Rule): readonly Draft[] {
    return this.narrow(this.#domain.everything, rule);
  }

  /** Returns alternatives that cover the values in `constraint` which pass `rule`. */
  narrow(draft: Draft, rule: Rule): readonly Draft[] {
    const { some, every } = rule.summary;
    if (every & this.#domain.kind) return [draft];
    if (!(some & this.#domain.kind)) return [];
    const isWhole = draft === this.#domain.everything;
    const { place } = this.#effort;
    const drafts = (isWhole && this.#known.get(rule)) || this.#passing(draft, rule);
    if (isWhole) this.#known.set(rule, drafts);
    // Restore the location, so that an error names the keyword that multiplies alternatives and not its last branch.
    this.#effort.place = place;
    return drafts;
  }

  #passing(draft: Draft, { formula, place }: Rule): readonly Draft[] {
    this.#effort.place = place;
    this.#effort.spend(20);
    switch (formula.op) {
      case "limit":
        return this.#meet(draft, formula.draft as Draft);
      case "all":
        return this.#all([draft], formula.rules);
      case "any":
        return this.#any(draft, formula.rules, (rule) => this.narrow(draft, rule));
      case "one":
        return this.#one(draft, formula.rules);
      case "not":
        // Most negations come from a oneOf whose branches are already disjoint, and so need no complement.
        return this.#excludes(draft, formula.rule) ? [draft] : this.#failing(draft, formula.rule);
      case "disputed":
        return this.narrow(draft, this.#reading.generous ? formula.surely : formula.possibly);
      case "kinds":
        throw new Error("a summary decides these");
    }
  }

  #one(draft: Draft, rules: readonly Rule[]): readonly Draft[] {
    // The lenient expander may admit too much, so it can treat oneOf as anyOf.
    if (!this.#reading.generous || this.#listDistinctValues(rules))
      return this.#any(draft, rules, (rule) => this.narrow(draft, rule));
    return this.#any(draft, rules, (rule, chosen) => {
      const others = rules.filter((_, index) => index !== chosen).map(({ not }) => not);
      this.#effort.spend(2 * others.length);
      return this.#all(this.narrow(draft, rule), others);
    });
  }

  /** True if the rules are disjoint enumerations. Schemas write long enums as a oneOf of titled constants, and comparing every pair of those would be too slow. */
  #listDistinctValues(rules: readonly Rule[]): boolean {
    const { listed } = this.#domain;
    if (!listed) return false;
    const seen = new Set<unknown>();
    return rules.every((rule) =>
      this.#reading.generous?.drafts(rule).every((draft) => {
        const [values, before] = [listed(draft), seen.size];
        this.#effort.spend(5 * (values?.size ?? 1));
        for (const value of values ?? []) seen.add(value);
        return seen.size - before === values?.size;
      }),
    );
  }

  #excludes(draft: Draft, rule: Rule): boolean {
    return (this.#reading.generous ?? this).narrow(draft, rule).every(this.#reading.isVoid);
  }

  /** Returns alternatives that cover the values in `constraint` which fail `rule`. */
  #failing(draft: Draft, rule: Rule): readonly Draft[] {
    const { formula } = rule;
    this.#effort.place = rule.place;
    const failAll = (rules: readonly Rule[]): readonly Draft[] =>
      this.#all(
        [draft],
        rules.map(({ not }) => not),
      );
    switch (formula.op) {
      case "limit":
        return this.#any(draft, this.#outside(rule, formula.draft as Draft), (part) =>
          this.#meet(draft, part),
        );
      case "all":
        return this.#any(draft, formula.rules, ({ not }) => this.narrow(draft, not));
      case "any":
        return failAll(formula.rules);
      case "one": {
        const twice = this.#any(draft, formula.rules, (first, index) =>
          this.narrow(draft, first).flatMap((part) =>
            this.#any(part, formula.rules.slice(index + 1), (second) => this.narrow(part, second)),
          ),
        );
        return [...failAll(formula.rules), ...twice];
      }
      case "disputed":
        return this.narrow(draft, (this.#reading.generous ? formula.possibly : formula.surely).not);
      case "not":
      case "kinds":
        throw new Error("a summary, or Rule.not, decides these");
    }
  }

  #outside(rule: Rule, draft: Draft): readonly Draft[] {
    const whole = (terms: Partial<Draft>): Draft => ({ ...this.#domain.everything, ...terms });
    if (!this.#outsides.has(rule))
      this.#outsides.set(rule, this.#domain.outside(draft, this.#effort).map(whole));
    return this.#outsides.get(rule) as readonly Draft[];
  }

  #meet(a: Draft, b: Draft): readonly Draft[] {
    this.#effort.spend(20);
    const both = this.#domain.meet(a, b, this.#effort);
    return both ? [both] : [];
  }

  #all(drafts: readonly Draft[], rules: readonly Rule[]): readonly Draft[] {
    let left = drafts;
    for (const rule of rules) {
      if (left.length === 0) break;
      const narrowed = new Set<Draft>();
      for (const draft of left) this.#gather(narrowed, this.narrow(draft, rule), left.length > 1);
      left = [...narrowed];
    }
    return left;
  }

  #any<Branch>(
    draft: Draft,
    branches: readonly Branch[],
    narrowBy: (branch: Branch, index: number) => readonly Draft[],
  ): readonly Draft[] {
    const found = new Set<Draft>();
    for (const [index, branch] of branches.entries()) {
      this.#gather(found, narrowBy(branch, index), true);
      if (found.has(draft)) return [draft]; // The other branches can only add subsets of it.
    }
    return [...found];
  }

  /** Adds alternatives to `found`. Branches multiply, so empty ones are dropped at once. An empty alternative that is not a branch is kept, so that the error can say what is contradictory. */
  #gather(found: Set<Draft>, drafts: readonly Draft[], isBranch: boolean): void {
    this.#effort.spend(5);
    for (const draft of drafts) if (!(isBranch && this.#reading.isVoid(draft))) found.add(draft);
    if (found.size > ALTERNATIVES_MAX)
      throw this.#effort.exceeded(`comes to over ${ALTERNATIVES_MAX} alternatives`);
  }
}
