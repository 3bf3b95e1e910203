import type { WorkBudget } from "../limits.js";
import { ARRAYS, type ArrayConstraint, itemRule } from "./arrays.js";
import type { TypeDomain } from "./domain.js";
import { RuleExpander } from "./expander.js";
import { NUMBERS, type NumberConstraint } from "./numbers.js";
import { OBJECTS, type ObjectConstraint } from "./objects.js";
import { ANYTHING, JSON_KIND, type SchemaRule } from "./rule.js";
import { admitsString, STRINGS, type StringConstraint } from "./strings.js";

const PROBE_DEPTH_MAX = 3;
const LITERALS = JSON_KIND.null | JSON_KIND.true | JSON_KIND.false;

/** Expands rules into alternatives for each JSON type. It admits only values that every validator admits. */
export class Solver {
  readonly numbers: RuleExpander<NumberConstraint>;
  readonly strings: RuleExpander<StringConstraint>;
  readonly arrays: RuleExpander<ArrayConstraint>;
  readonly objects: RuleExpander<ObjectConstraint>;
  /** The solver that admits all that any validator would. Only it can prove that a rule is empty. */
  readonly #lenient: Solver;
  readonly #work: WorkBudget;
  readonly #isEmptyCache = new Map<SchemaRule, boolean>();
  #probeDepth = 0;

  constructor(work: WorkBudget, isLenient = false) {
    this.#work = work;
    const lenient = isLenient ? undefined : new Solver(work, true);
    this.#lenient = lenient ?? this;
    const expander = <Constraint>(
      domain: TypeDomain<Constraint>,
      counterpart: RuleExpander<Constraint> | undefined,
      isEmpty: (constraint: Constraint) => boolean = () => false,
    ): RuleExpander<Constraint> => new RuleExpander(domain, { lenient: counterpart, isEmpty }, work);
    this.numbers = expander(NUMBERS, lenient?.numbers);
    this.strings = expander(STRINGS, lenient?.strings);
    this.arrays = expander(ARRAYS, lenient?.arrays, (constraint) => this.#lenient.#isEmptyArray(constraint));
    this.objects = expander(OBJECTS, lenient?.objects, (constraint) =>
      this.#lenient.#isEmptyObject(constraint),
    );
  }

  admitsName(rule: SchemaRule, name: string): boolean {
    const alternatives = this.strings.alternatives(rule);
    this.#work.spend((3 + (name.length >> 2)) * alternatives.length);
    return alternatives.some((constraint) => admitsString(constraint, name));
  }

  /** Returns the rule that the value of the member `name` must pass. */
  memberRule({ properties, clauses }: ObjectConstraint, name: string): SchemaRule {
    let rule = properties.get(name) ?? ANYTHING;
    for (const { names, value } of clauses) if (!this.admitsName(names.not, name)) rule = rule.and(value);
    return rule;
  }

  /** True only if no value passes the rule. It may miss some empty rules. */
  isEmpty(rule: SchemaRule): boolean {
    return this.#lenient.#isEmptyRule(rule.dereferenced);
  }

  #isEmptyObject(constraint: ObjectConstraint): boolean {
    this.#work.spend(5 * constraint.required.size);
    for (const name of constraint.required) if (this.isEmpty(this.memberRule(constraint, name))) return true;
    return constraint.existentials.some(({ value }) => this.isEmpty(value));
  }

  #isEmptyArray(constraint: ArrayConstraint): boolean {
    const { min, prefix, rest, counters } = constraint;
    for (let index = 0; index < Math.min(min, prefix.length + 1); index++)
      if (this.isEmpty(itemRule(constraint, index))) return true;
    return counters.some(
      ({ from, rule, min }) => min > 0 && from >= prefix.length && this.isEmpty(rest.and(rule)),
    );
  }

  #isEmptyRule(rule: SchemaRule): boolean {
    const { some, hasBranches } = rule.summary;
    if (some === 0) return true;
    // Expanding a container's branches would test their members in turn, which never ends in a recursive
    // schema.
    const isOpaque =
      some & (JSON_KIND.array | JSON_KIND.object) && (hasBranches || this.#probeDepth >= PROBE_DEPTH_MAX);
    if (some & LITERALS || isOpaque) return false;
    let isEmpty = this.#isEmptyCache.get(rule);
    if (isEmpty === undefined) {
      const { location } = this.#work;
      this.#probeDepth++;
      isEmpty =
        this.strings.alternatives(rule).length + this.numbers.alternatives(rule).length === 0 &&
        this.arrays.alternatives(rule).every((constraint) => this.#isEmptyArray(constraint)) &&
        this.objects.alternatives(rule).every((constraint) => this.#isEmptyObject(constraint));
      this.#probeDepth--;
      this.#work.location = location;
      this.#isEmptyCache.set(rule, isEmpty);
    }
    return isEmpty;
  }
}
