import type { Effort } from "../limits.js";
import { ARRAYS, type ArrayDraft, itemRule } from "./arrays.js";
import type { Domain } from "./domain.js";
import { Narrower } from "./narrower.js";
import { NUMBERS, type NumberDraft } from "./numbers.js";
import { OBJECTS, type ObjectDraft } from "./objects.js";
import { ANYTHING, KIND, type Rule } from "./rule.js";
import { holds, STRINGS, type StringDraft } from "./strings.js";

const PROBE_DEPTH_MAX = 3;
const LITERALS = KIND.null | KIND.true | KIND.false;

/** Expands rules into alternatives for each JSON type. It admits only values that every validator admits. */
export class Solver {
  readonly numbers: Narrower<NumberDraft>;
  readonly strings: Narrower<StringDraft>;
  readonly arrays: Narrower<ArrayDraft>;
  readonly objects: Narrower<ObjectDraft>;
  /** The solver that admits all that any validator would. Only it can prove that a rule is empty. */
  readonly #generous: Solver;
  readonly #effort: Effort;
  readonly #void = new Map<Rule, boolean>();
  #probeDepth = 0;

  constructor(effort: Effort, isGenerous = false) {
    this.#effort = effort;
    const generous = isGenerous ? undefined : new Solver(effort, true);
    this.#generous = generous ?? this;
    const narrower = <Draft>(
      domain: Domain<Draft>,
      counterpart: Narrower<Draft> | undefined,
      isVoid: (draft: Draft) => boolean = () => false,
    ): Narrower<Draft> => new Narrower(domain, { generous: counterpart, isVoid }, effort);
    this.numbers = narrower(NUMBERS, generous?.numbers);
    this.strings = narrower(STRINGS, generous?.strings);
    this.arrays = narrower(ARRAYS, generous?.arrays, (draft) => this.#generous.#isVoidArray(draft));
    this.objects = narrower(OBJECTS, generous?.objects, (draft) => this.#generous.#isVoidObject(draft));
  }

  admitsName(rule: Rule, name: string): boolean {
    const drafts = this.strings.drafts(rule);
    this.#effort.spend((3 + (name.length >> 2)) * drafts.length);
    return drafts.some((draft) => holds(draft, name));
  }

  /** Returns the rule that the value of the member `name` must pass. */
  memberRule({ properties, clauses }: ObjectDraft, name: string): Rule {
    let rule = properties.get(name) ?? ANYTHING;
    for (const { names, value } of clauses) if (!this.admitsName(names.not, name)) rule = rule.and(value);
    return rule;
  }

  /** True only if no value passes the rule. It may miss some empty rules. */
  isVoid(rule: Rule): boolean {
    return this.#generous.#isVoidRule(rule.bare);
  }

  #isVoidObject(draft: ObjectDraft): boolean {
    this.#effort.spend(5 * draft.required.size);
    for (const name of draft.required) if (this.isVoid(this.memberRule(draft, name))) return true;
    return draft.demands.some(({ value }) => this.isVoid(value));
  }

  #isVoidArray(draft: ArrayDraft): boolean {
    const { min, prefix, rest, tallies } = draft;
    for (let index = 0; index < Math.min(min, prefix.length + 1); index++)
      if (this.isVoid(itemRule(draft, index))) return true;
    return tallies.some(
      ({ from, rule, min }) => min > 0 && from >= prefix.length && this.isVoid(rest.and(rule)),
    );
  }

  #isVoidRule(rule: Rule): boolean {
    const { some, hasBranches } = rule.summary;
    if (some === 0) return true;
    // Expanding a container's branches would test their members in turn, which never ends in a recursive schema.
    const isOpaque =
      some & (KIND.array | KIND.object) && (hasBranches || this.#probeDepth >= PROBE_DEPTH_MAX);
    if (some & LITERALS || isOpaque) return false;
    let isVoid = this.#void.get(rule);
    if (isVoid === undefined) {
      const { place } = this.#effort;
      this.#probeDepth++;
      isVoid =
        this.strings.drafts(rule).length + this.numbers.drafts(rule).length === 0 &&
        this.arrays.drafts(rule).every((draft) => this.#isVoidArray(draft)) &&
        this.objects.drafts(rule).every((draft) => this.#isVoidObject(draft));
      this.#probeDepth--;
      this.#effort.place = place;
      this.#void.set(rule, isVoid);
    }
    return isVoid;
  }
}
