// The types of a rulebook. They are stored in the vault as JSON, so their field names are fixed.
import type { ArgumentSchema } from "../../policy/tools/cedar-schemas.js";

/** Measured with `estimateTokens`. */
const DEFAULT_BUDGET_TOKENS = 400;
export const RULE_CHARACTERS_MAX = 400;

export interface Rule {
  readonly id: string;
  readonly text: string;
  /** A short form of the text, which follows the tool's name when the rule is merged with others. */
  readonly brief?: string | undefined;
  /** The tool that the rule is about. Without one, the rule applies to every task. */
  readonly tool?: string | undefined;
  /** A constraint on that tool's arguments. It is enforced whatever the rule's `form` is. */
  readonly schema?: ArgumentSchema | undefined;
  readonly origin: "gate" | "operator" | "model" | "owner" | "mentor" | "firm" | "quorum";
  /**
   * The key of the constitution's limit that the rule describes. The rule is inactive under a constitution
   * without it.
   */
  readonly limit?: string | undefined;
  /** The DID of the agent that supplied the rule. It is cleared once the owner has reviewed the rule. */
  readonly author?: string | undefined;
  /**
   * A digest of the error from which a model wrote the rule, so that the model is not asked about that error
   * again.
   */
  readonly cause?: string | undefined;
  /**
   * The `capsule://` URIs of the first and the latest records that taught the rule, or the asset that
   * contained it.
   */
  readonly evidence: readonly string[];
  /**
   * Only `active` and `trial` rules are shown to a model. A `candidate` waits for a trial or a review, and a
   * `suspect` waits for a review.
   */
  readonly status: "active" | "trial" | "candidate" | "suspect";
  /** How the rule appears in a prompt: in full, in its short form, or not at all. */
  readonly form: "whole" | "merged" | "silent";
  readonly isPinned: boolean;
  /**
   * True if results got worse when the rule was compacted. It is then compacted again only as a last resort.
   */
  readonly isSpared: boolean;
  /** How many good and bad results the rule was in force for. */
  readonly helped: number;
  readonly harmed: number;
  /** How often a call was refused for breaking the rule after it had been learned. */
  readonly broken: number;
}

export type NewRule = Pick<
  Rule,
  "id" | "text" | "brief" | "tool" | "schema" | "origin" | "limit" | "author" | "cause" | "evidence"
> &
  Partial<Pick<Rule, "status" | "isPinned">>;

/** The outcome of a checked task, or of a single call by an agent whose tasks Lorica cannot see. */
export interface TrialResult {
  readonly tools: readonly string[];
  readonly isTask: boolean;
  readonly isGood: boolean;
}

/** A change to the rules that is being evaluated, and is rolled back if results get worse. */
export interface Trial {
  /** The id of the added rule, or the compacted rules as they were before. */
  readonly change: { readonly added: string } | { readonly before: readonly Rule[] };
  /** The fraction of results that were good before the change. */
  readonly baseline: number;
  readonly good: number;
  readonly total: number;
}

export interface RulebookState {
  /** The sequence number of the last ledger record that this state reflects. */
  readonly cursor: number;
  /** The sequence number of the last ledger record that a model has been asked to learn from. */
  readonly reflected: number;
  /** The token budget for the rules in a prompt. */
  readonly budget: number;
  /** Oldest first. */
  readonly rules: readonly Rule[];
  readonly trials: readonly Trial[];
  /** The most recent results, oldest first. */
  readonly results: readonly TrialResult[];
  /**
   * Removed rules that must not return: the id of each rule from another agent, and the cause of each that a
   * model wrote.
   */
  readonly dismissed: readonly string[];
  /** Counts the calls of tools that had a rule: those that passed, and those that were refused again. */
  readonly calls: { readonly kept: number; readonly broken: number };
  readonly rollbacks: number;
}

export const EMPTY_RULEBOOK: RulebookState = {
  cursor: -1,
  reflected: -1,
  budget: DEFAULT_BUDGET_TOKENS,
  rules: [],
  trials: [],
  results: [],
  dismissed: [],
  calls: { kept: 0, broken: 0 },
  rollbacks: 0,
};

export function isInForce({ status }: Rule): boolean {
  return status === "active" || status === "trial";
}

/** True if a person or a quorum issued the rule. */
export function isDirective({ origin }: Rule): boolean {
  return origin === "owner" || origin === "operator" || origin === "quorum";
}

export function appliesToTools({ tool }: Rule, tools: readonly string[]): boolean {
  return tool === undefined || tools.includes(tool);
}

/**
 * Scores a rule for compaction. A rule that is still being broken scores high, because the agent needs to see
 * it.
 */
export function ruleValue({ helped, harmed, broken }: Rule): number {
  return Math.log2(1 + helped) + broken - harmed;
}

export function mapRules(book: RulebookState, change: (rule: Rule) => Rule | readonly Rule[]): RulebookState {
  return { ...book, rules: book.rules.flatMap(change) };
}
