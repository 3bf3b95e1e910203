// Builds the grammar of a rule, and removes every production that derives no value, so that the parser has no
// dead ends.

import { SchemaError } from "../errors.js";
import { checkValueBytes, type WorkBudget } from "../limits.js";
import type { ParsedSchema } from "../parse.js";
import type { SchemaRule } from "../rules/rule.js";
import { Solver } from "../rules/solver.js";
import { compileArray } from "./compile-array.js";
import { compileObject } from "./compile-object.js";
import { ScalarCompiler } from "./compile-scalars.js";
import type { GrammarContext } from "./context.js";
import { EndState, type ParserState } from "./parser-state.js";
import { Nonterminal, type Production, ScalarProduction } from "./productions.js";
import { BeforeValue, type ContainerInfo } from "./structure.js";

/**
 * Returns the parser state before the first byte of a value that passes `rule`. Throws if no value passes.
 */
export function buildGrammar(
  rule: SchemaRule,
  source: ParsedSchema,
  whitespace: number,
  work: WorkBudget,
): { start: ParserState; completionBytes: Uint8Array } {
  const grammar = new GrammarBuilder(source, whitespace, work);
  const root = grammar.nonterminal(rule);
  grammar.compileProductions();
  grammar.findExamples();
  if (root.example === undefined) throw contradictionError(root);
  grammar.dropEmptyProductions();
  return {
    start: new BeforeValue(root, new EndState(), whitespace),
    completionBytes: grammar.scalars.completionBytes,
  };
}

class GrammarBuilder implements GrammarContext {
  readonly solver: Solver;
  readonly scalars: ScalarCompiler;
  readonly #nonterminals = new Map<SchemaRule, Nonterminal>();
  readonly #productionsByConstraint = new Map<object, readonly Production[]>();
  /** The nonterminals that each production belongs to. */
  readonly #owners = new Map<Production, Nonterminal[]>();
  readonly #viable = new Set<Production>();
  #containers = 0;

  constructor(
    source: ParsedSchema,
    readonly whitespace: number,
    readonly work: WorkBudget,
  ) {
    this.solver = new Solver(work);
    this.scalars = new ScalarCompiler(this.solver, source, work);
  }

  nonterminal({ dereferenced }: SchemaRule): Nonterminal {
    if (!this.#nonterminals.has(dereferenced))
      this.#nonterminals.set(dereferenced, new Nonterminal(dereferenced.location));
    return this.#nonterminals.get(dereferenced) as Nonterminal;
  }

  container(brackets: ContainerInfo["brackets"]): ContainerInfo {
    return { id: this.#containers++, brackets, whitespace: this.whitespace, location: this.work.location };
  }

  /**
   * Gives every nonterminal its productions. That creates more nonterminals, which the same loop then visits.
   */
  compileProductions(): void {
    const { solver, scalars, work } = this;
    for (const [rule, nonterminal] of this.#nonterminals) {
      work.spend(200);
      const cached =
        <Constraint extends object>(
          make: (constraint: Constraint, context: GrammarContext) => Production[],
        ) =>
        (constraint: Constraint): readonly Production[] => {
          work.location = rule.location;
          if (!this.#productionsByConstraint.has(constraint))
            this.#productionsByConstraint.set(constraint, make(constraint, this));
          return this.#productionsByConstraint.get(constraint) as Production[];
        };
      nonterminal.productions = [
        ...scalars.lexers(rule, false).map((lexer) => new ScalarProduction(lexer)),
        ...solver.arrays.alternatives(rule).flatMap(cached(compileArray)),
        ...solver.objects.alternatives(rule).flatMap(cached(compileObject)),
      ];
      for (const production of nonterminal.productions) append(this.#owners, production, nonterminal);
    }
  }

  /**
   * Finds examples as a least fixed point, so a production that recurses with no base case never gets one.
   */
  findExamples(): void {
    const users = new Map<Nonterminal, Production[]>();
    for (const production of this.#owners.keys())
      for (const part of new Set(production.parts)) append(users, part, production);
    const worklist = new Set([...this.#owners.keys()].reverse());
    for (const production of worklist) {
      worklist.delete(production);
      const example = production.example();
      this.work.spend(20 + 5 * production.parts.length + (example?.length ?? 0) / 4);
      if (example === undefined) continue;
      this.#viable.add(production);
      for (const nonterminal of this.#owners.get(production) as Nonterminal[]) {
        if (nonterminal.example !== undefined && nonterminal.example.length <= example.length) continue;
        checkValueBytes(example.length, nonterminal.location);
        nonterminal.example = example;
        for (const user of users.get(nonterminal) ?? []) worklist.add(user);
      }
    }
  }

  dropEmptyProductions(): void {
    for (const nonterminal of this.#nonterminals.values())
      nonterminal.productions = nonterminal.productions.filter((production) => this.#viable.has(production));
  }
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}

/**
 * Builds the error for a schema that admits no value, by following required parts down to the one at fault.
 */
function contradictionError(root: Nonterminal): SchemaError {
  const path = new Set([root]);
  let culprit = root;
  for (const nonterminal of path) {
    const unsatisfiablePart =
      nonterminal.productions.length === 1 ? nonterminal.productions[0]?.unsatisfiablePart() : undefined;
    if (unsatisfiablePart && path.has(unsatisfiablePart))
      return new SchemaError(
        "contradictory",
        unsatisfiablePart.location,
        "requires itself, so no value could end",
      );
    if (unsatisfiablePart && unsatisfiablePart.location.keyword !== "") path.add(unsatisfiablePart);
    culprit = nonterminal;
  }
  return new SchemaError("contradictory", culprit.location, "admits no value, given the keywords beside it");
}
