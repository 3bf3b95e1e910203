import type { ArgumentSchema } from "../../policy/constitution/cedar-schemas.js";

/** In the estimate that recall uses. */
const DEFAULT_BUDGET_TOKENS = 400;
export const TEXT_CHARACTERS_MAX = 400;

export interface Rule {
  readonly id: string;
  readonly text: string;
  /** To follow the tool's name, once the rule is merged with others. */
  readonly brief?: string | undefined;
  /** With none, it is about every task. */
  readonly tool?: string | undefined;
  /** What it asks of that tool's arguments. It holds whatever the rule's `form`. */
  readonly schema?: ArgumentSchema | undefined;
  readonly origin: "gate" | "operator" | "model" | "owner" | "mentor" | "firm" | "quorum";
  /** The key of the part of a constitution that it stands for. Under a constitution without that, the rule sleeps. */
  readonly limit?: string | undefined;
  /** The DID of the agent that it came from, until the owner has reviewed it. */
  readonly author?: string | undefined;
  /** A digest of the error that a model wrote it from, so that none is asked about twice. */
  readonly cause?: string | undefined;
  /** The `capsule://` URIs of the first record that taught it and of the latest, or the asset that it came in. */
  readonly evidence: readonly string[];
  /** Only `active` and `trial` rules reach a model. A `candidate` waits for a trial or a review, and a `suspect` for a review. */
  readonly status: "active" | "trial" | "candidate" | "suspect";
  /** How it stands in a prompt. */
  readonly form: "whole" | "merged" | "silent";
  readonly isPinned: boolean;
  /** Results got worse when it was compacted, so it is the last to be again. */
  readonly isSpared: boolean;
  readonly helped: number;
  readonly harmed: number;
  /** How often it was refused again. */
  readonly broken: number;
}

export type NewRule = Pick<
  Rule,
  "id" | "text" | "brief" | "tool" | "schema" | "origin" | "limit" | "author" | "cause" | "evidence"
> &
  Partial<Pick<Rule, "status" | "isPinned">>;

/** A checked task, or one call of an agent whose tasks Lorica does not see. */
export interface Result {
  readonly tools: readonly string[];
  readonly isTask: boolean;
  readonly isGood: boolean;
}

/** A change that can still be taken back. */
export interface Trial {
  /** The rule that it adds, or the rules as they were before it compacted them. */
  readonly change: { readonly added: string } | { readonly before: readonly Rule[] };
  /** The share of good results before it. */
  readonly baseline: number;
  readonly good: number;
  readonly total: number;
}

export interface Book {
  /** The sequence of the last record that is accounted for. */
  readonly cursor: number;
  /** The same, for what a model has been asked to learn from. */
  readonly reflected: number;
  readonly budget: number;
  /** Oldest first. */
  readonly rules: readonly Rule[];
  readonly trials: readonly Trial[];
  /** The latest, oldest first. */
  readonly results: readonly Result[];
  /** Of removed rules that are not to come back: the ids of those from others, and the causes of a model's. */
  readonly dismissed: readonly string[];
  /** Calls of a tool that had a rule: those that passed, and those that were refused again. */
  readonly calls: { readonly kept: number; readonly broken: number };
  readonly rollbacks: number;
}

export const EMPTY_BOOK: Book = {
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

/** A person's words, or a quorum's. */
export function isOrder({ origin }: Rule): boolean {
  return origin === "owner" || origin === "operator" || origin === "quorum";
}

export function concerns({ tool }: Rule, tools: readonly string[]): boolean {
  return tool === undefined || tools.includes(tool);
}

/** What compaction goes by. A rule that is still broken is one that the agent needs to be told. */
export function worthOf({ helped, harmed, broken }: Rule): number {
  return Math.log2(1 + helped) + broken - harmed;
}

export function withRules(book: Book, change: (rule: Rule) => Rule | readonly Rule[]): Book {
  return { ...book, rules: book.rules.flatMap(change) };
}
