import { ALTERNATIVES_MAX, type Effort } from "../limits.js";
import type { Domain } from "./domain.js";
import type { Rule } from "./rule.js";

export interface Reading<Draft> {
  /** The generous reading of the same kind, which admits all that any validator would. Absent if this is it. */
  readonly generous?: Narrower<Draft>;
  /** May miss some, but is never wrong. */
  isVoid(draft: Draft): boolean;
}

/** Works a rule out, for one kind of value, into a list of drafts: a value passes if it fits any of them. */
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

  /** The part of `draft` that passes `rule`. */
  narrow(draft: Draft, rule: Rule): readonly Draft[] {
    const { some, every } = rule.summary;
    if (every & this.#domain.kind) return [draft];
    if (!(some & this.#domain.kind)) return [];
    const isWhole = draft === this.#domain.everything;
    const { place } = this.#effort;
    const drafts = (isWhole && this.#known.get(rule)) || this.#passing(draft, rule);
    if (isWhole) this.#known.set(rule, drafts);
    this.#effort.place = place; // So that a refusal names the keyword that multiplies, not its last branch.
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
        // Most negations come from a oneOf whose branches exclude each other anyway.
        return this.#excludes(draft, formula.rule) ? [draft] : this.#failing(draft, formula.rule);
      case "disputed":
        return this.narrow(draft, this.#reading.generous ? formula.surely : formula.possibly);
      case "kinds":
        throw new Error("a summary decides these");
    }
  }

  #one(draft: Draft, rules: readonly Rule[]): readonly Draft[] {
    // The generous reading may admit too much, and so need not keep the branches apart.
    if (!this.#reading.generous || this.#listDistinctValues(rules))
      return this.#any(draft, rules, (rule) => this.narrow(draft, rule));
    return this.#any(draft, rules, (rule, chosen) => {
      const others = rules.filter((_, index) => index !== chosen).map(({ not }) => not);
      this.#effort.spend(2 * others.length);
      return this.#all(this.narrow(draft, rule), others);
    });
  }

  /** A oneOf of titled constants is how schemas write a long enum. Comparing each with each would not do. */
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

  /** The part of `draft` that fails `rule`. */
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
      if (found.has(draft)) return [draft]; // The other branches could only repeat parts of it.
    }
    return [...found];
  }

  /** Branches multiply, so void ones are dropped at once. A lone one is kept, to tell the user what is wrong. */
  #gather(found: Set<Draft>, drafts: readonly Draft[], isBranch: boolean): void {
    this.#effort.spend(5);
    for (const draft of drafts) if (!(isBranch && this.#reading.isVoid(draft))) found.add(draft);
    if (found.size > ALTERNATIVES_MAX)
      throw this.#effort.exceeded(`comes to over ${ALTERNATIVES_MAX} alternatives`);
  }
}
