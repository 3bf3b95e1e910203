import { estimateTokens, RECALL_TOKENS, type RecallOptions } from "../recall.js";
import type { Vault } from "../vault.js";
import { formatRulesBlock, rulesInForce } from "./briefing.js";
import { type Core, readCore } from "./core.js";
import { addRule, suspendRulesFrom } from "./edits.js";
import { LogScanner } from "./log-scanner.js";
import type { NewRule, Rule, RulebookState } from "./model.js";
import { type RevisionRecordBuilder, Rulebook } from "./rulebook.js";

const SAVING_PAUSE_MS = 60_000;

/** The core and rules from which Lorica's own loop builds its prompt. */
export interface Briefing {
  readonly core: Core | undefined;
  readonly rules: readonly Rule[];
  readonly budget: number;
  /** The ledger sequence number up to which a model has learned. */
  readonly reflected: number;
  /** Digests of the errors that a model has already written a rule for, and the ids of dismissed rules. */
  readonly causes: readonly string[];
}

export interface Lessons {
  readonly rules: readonly NewRule[];
  /** The agents whose rules must be suspended until the owner reviews them. */
  readonly suspects?: readonly string[];
  /** The sequence number of the last ledger record that a model has learned from. */
  readonly reflected?: number;
}

/** Gives access to an agent's core and learned rules. It needs the vault key. */
export class AgentKnowledge {
  readonly rulebook: Rulebook;
  readonly logScanner: LogScanner;
  #saving = { notBeforeMs: 0, pauseMs: 0 };

  constructor(
    readonly vault: Vault,
    buildRecord: RevisionRecordBuilder,
  ) {
    const { home, agent, ledger } = vault.records.keyless;
    this.logScanner = new LogScanner(home, agent, ledger);
    this.rulebook = new Rulebook(vault.records, this.logScanner, buildRecord);
  }

  async briefing(policy: string, options: { isChecked: boolean; learns: boolean }): Promise<Briefing> {
    const book = await (options.learns ? this.rulebook.update() : this.rulebook.stored());
    return this.#buildBriefing(book, policy, options.isChecked);
  }

  teach({ rules, suspects = [], reflected = -1 }: Lessons): Promise<RulebookState> {
    return this.rulebook.update((book) => ({
      ...suspendRulesFrom(rules.reduce(addRule, book), suspects),
      reflected: Math.max(book.reflected, reflected),
    }));
  }

  /**
   * Returns the two prompt blocks of a recall, either of which may be empty. The rules get at most half of the
   * token budget, and the memories get what is left.
   */
  async recall(
    policy: string,
    query: string | undefined,
    options: RecallOptions,
  ): Promise<{ rules: string; memories: string }> {
    const { tokens = RECALL_TOKENS } = options;
    const { core, rules } = await this.#buildBriefing(await this.#rulesForRecall(), policy, false);
    const block = formatRulesBlock(core?.text, rules, tokens / 2);
    const tokensLeft = Math.max(0, tokens - (block ? estimateTokens(block) + 1 : 0));
    const memories = await this.vault.recall(query, { ...options, tokens: tokensLeft });
    return { rules: block, memories };
  }

  close(): void {
    this.logScanner.close();
  }

  /**
   * Returns the current rules, and saves them at growing intervals. Each saved version is a permanent block,
   * and an agent could otherwise force a new one with every recall.
   */
  #rulesForRecall(): Promise<RulebookState> {
    if (performance.now() < this.#saving.notBeforeMs) return this.rulebook.read();
    const pauseMs = this.#saving.pauseMs + SAVING_PAUSE_MS;
    this.#saving = { notBeforeMs: performance.now() + pauseMs, pauseMs };
    return this.rulebook.update();
  }

  async #buildBriefing(book: RulebookState, policy: string, isChecked: boolean): Promise<Briefing> {
    const rules =
      book.rules.length > 0 ? rulesInForce(book, this.logScanner.limitsOf(policy), isChecked) : [];
    const causes = [...book.dismissed, ...book.rules.flatMap(({ cause }) => cause ?? [])];
    return {
      core: await readCore(this.vault.records),
      rules,
      budget: book.budget,
      reflected: book.reflected,
      causes,
    };
  }
}
