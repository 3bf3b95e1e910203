import type { Effort } from "../limits.js";
import type { Rule } from "../rules/rule.js";
import type { Solver } from "../rules/solver.js";
import type { Choice } from "./choice.js";
import type { Container } from "./gaps.js";
import type { Scalars } from "./scalars.js";

/** Shared context for compiling constraints into productions. It has its own file to avoid an import cycle. */
export interface Workshop {
  readonly effort: Effort;
  readonly solver: Solver;
  readonly scalars: Scalars;
  /** Returns the rule's nonterminal. Its productions are added later, so that a rule may contain itself. */
  choice(rule: Rule): Choice;
  container(brackets: Container["brackets"]): Container;
}
