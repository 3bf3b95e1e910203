// Builds the grammar of a rule, and removes every production that derives no value, so that the parser has no dead ends.
import { checkValueBytes, type Effort } from "../limits.js";
import { SchemaError } from "../refusal.js";
import type { Rule } from "../rules/rule.js";
import { Solver } from "../rules/solver.js";
import type { Source } from "../source.js";
import { arrayShapes } from "./array-terms.js";
import { Choice, ScalarShape, type Shape } from "./choice.js";
import { BeforeValue, type Container } from "./gaps.js";
import { objectShapes } from "./object-terms.js";
import { Scalars } from "./scalars.js";
import { End, type Thread } from "./thread.js";
import type { Workshop } from "./workshop.js";

/** Returns the parser state before the first byte of a value that passes `rule`. Throws if no value passes. */
export function startOf(
  rule: Rule,
  source: Source,
  whitespace: number,
  effort: Effort,
): { start: Thread; forcedBytes: Uint8Array } {
  const grammar = new Grammar(source, whitespace, effort);
  const root = grammar.choice(rule);
  grammar.makeShapes();
  grammar.findExamples();
  if (root.example === undefined) throw contradiction(root);
  grammar.dropVoidShapes();
  return { start: new BeforeValue(root, new End(), whitespace), forcedBytes: grammar.scalars.forcedBytes };
}

class Grammar implements Workshop {
  readonly solver: Solver;
  readonly scalars: Scalars;
  readonly #choices = new Map<Rule, Choice>();
  readonly #shapesOfDraft = new Map<object, readonly Shape[]>();
  /** The nonterminals that each production belongs to. */
  readonly #holders = new Map<Shape, Choice[]>();
  readonly #viable = new Set<Shape>();
  #containers = 0;

  constructor(
    source: Source,
    readonly whitespace: number,
    readonly effort: Effort,
  ) {
    this.solver = new Solver(effort);
    this.scalars = new Scalars(this.solver, source, effort);
  }

  choice({ bare }: Rule): Choice {
    if (!this.#choices.has(bare)) this.#choices.set(bare, new Choice(bare.place));
    return this.#choices.get(bare) as Choice;
  }

  container(brackets: Container["brackets"]): Container {
    return { id: this.#containers++, brackets, whitespace: this.whitespace, place: this.effort.place };
  }

  /** Gives every nonterminal its productions. That creates more nonterminals, which the same loop then visits. */
  makeShapes(): void {
    const { solver, scalars, effort } = this;
    for (const [rule, choice] of this.#choices) {
      effort.spend(200);
      const shapesBy =
        <Draft extends object>(make: (draft: Draft, workshop: Workshop) => Shape[]) =>
        (draft: Draft): readonly Shape[] => {
          effort.place = rule.place;
          if (!this.#shapesOfDraft.has(draft)) this.#shapesOfDraft.set(draft, make(draft, this));
          return this.#shapesOfDraft.get(draft) as Shape[];
        };
      choice.shapes = [
        ...scalars.lexemes(rule, false).map((lexeme) => new ScalarShape(lexeme)),
        ...solver.arrays.drafts(rule).flatMap(shapesBy(arrayShapes)),
        ...solver.objects.drafts(rule).flatMap(shapesBy(objectShapes)),
      ];
      for (const shape of choice.shapes) append(this.#holders, shape, choice);
    }
  }

  /** Finds examples as a least fixed point, so a production that recurses with no base case never gets one. */
  findExamples(): void {
    const users = new Map<Choice, Shape[]>();
    for (const shape of this.#holders.keys())
      for (const part of new Set(shape.parts)) append(users, part, shape);
    const due = new Set([...this.#holders.keys()].reverse());
    for (const shape of due) {
      due.delete(shape);
      const example = shape.example();
      this.effort.spend(20 + 5 * shape.parts.length + (example?.length ?? 0) / 4);
      if (example === undefined) continue;
      this.#viable.add(shape);
      for (const choice of this.#holders.get(shape) as Choice[]) {
        if (choice.example !== undefined && choice.example.length <= example.length) continue;
        checkValueBytes(example.length, choice.place);
        choice.example = example;
        for (const user of users.get(choice) ?? []) due.add(user);
      }
    }
  }

  dropVoidShapes(): void {
    for (const choice of this.#choices.values())
      choice.shapes = choice.shapes.filter((shape) => this.#viable.has(shape));
  }
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}

/** Builds the error for a schema that admits no value, by following required parts down to the one at fault. */
function contradiction(root: Choice): SchemaError {
  const way = new Set([root]);
  let culprit = root;
  for (const choice of way) {
    const obstacle = choice.shapes.length === 1 ? choice.shapes[0]?.obstacle() : undefined;
    if (obstacle && way.has(obstacle))
      return new SchemaError("contradictory", obstacle.place, "requires itself, so no value could end");
    if (obstacle && obstacle.place.keyword !== "") way.add(obstacle);
    culprit = choice;
  }
  return new SchemaError("contradictory", culprit.place, "admits no value, given the keywords beside it");
}
