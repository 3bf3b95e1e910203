import type { WorkBudget } from "../limits.js";
import type { SchemaRule } from "../rules/rule.js";
import type { Solver } from "../rules/solver.js";
import type { ScalarCompiler } from "./compile-scalars.js";
import type { Nonterminal } from "./productions.js";
import type { ContainerInfo } from "./structure.js";

/**
 * Shared context for compiling constraints into productions. It has its own file to avoid an import cycle.
 */
export interface GrammarContext {
  readonly work: WorkBudget;
  readonly solver: Solver;
  readonly scalars: ScalarCompiler;
  /** Returns the rule's nonterminal. Its productions are added later, so that a rule may contain itself. */
  nonterminal(rule: SchemaRule): Nonterminal;
  container(brackets: ContainerInfo["brackets"]): ContainerInfo;
}
