import { estimateTokens, RECALL_TOKENS, type RecallOptions } from "../recall.js";
import type { Vault } from "../vault.js";
import { admit, suspect } from "./admission.js";
import { rulesBlock, rulesInForce } from "./briefing.js";
import { Chronicler } from "./chronicler.js";
import { type Core, readCore } from "./core.js";
import type { Book, NewRule, Rule } from "./model.js";
import { type Reviser, Rulebook } from "./rulebook.js";

const SAVING_PAUSE_MS = 60_000;

/** What Lorica's own loop starts a step from. */
export interface Briefing {
  readonly core: Core | undefined;
  readonly rules: readonly Rule[];
  readonly budget: number;
  readonly reflected: number;
  readonly causes: readonly string[];
}

export interface Lessons {
  readonly rules: readonly NewRule[];
  /** The agents whose rules need a review. */
  readonly suspects?: readonly string[];
  /** The last record that a model has learned from. */
  readonly reflected?: number;
}

/** An agent's core and rules, for whoever holds its vault's key. */
export class Mind {
  readonly rulebook: Rulebook;
  readonly chronicler: Chronicler;
  #saving = { notBeforeMs: 0, pauseMs: 0 };

  constructor(
    readonly vault: Vault,
    reviser: Reviser,
  ) {
    const { home, agent, ledger } = vault.records.custodian;
    this.chronicler = new Chronicler(home, agent, ledger);
    this.rulebook = new Rulebook(vault.records, this.chronicler, reviser);
  }

  async briefing(policy: string, terms: { isChecked: boolean; learns: boolean }): Promise<Briefing> {
    const book = await (terms.learns ? this.rulebook.update() : this.rulebook.stored());
    return this.#briefingFrom(book, policy, terms.isChecked);
  }

  teach({ rules, suspects = [], reflected = -1 }: Lessons): Promise<Book> {
    return this.rulebook.update((book) => ({
      ...suspect(rules.reduce(admit, book), suspects),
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
    const { core, rules } = await this.#briefingFrom(await this.#bookToRecall(), policy, false);
    const block = rulesBlock(core?.text, rules, tokens / 2);
    const room = Math.max(0, tokens - (block ? estimateTokens(block) + 1 : 0));
    const memories = await this.vault.recall(query, { ...options, tokens: room });
    return { rules: block, memories };
  }

  close(): void {
    this.chronicler.close();
  }

  /** Each version is a block for good, and an agent can make a new one due with every recall. So the pauses grow. */
  #bookToRecall(): Promise<Book> {
    if (performance.now() < this.#saving.notBeforeMs) return this.rulebook.read();
    const pauseMs = this.#saving.pauseMs + SAVING_PAUSE_MS;
    this.#saving = { notBeforeMs: performance.now() + pauseMs, pauseMs };
    return this.rulebook.update();
  }

  async #briefingFrom(book: Book, policy: string, isChecked: boolean): Promise<Briefing> {
    const rules =
      book.rules.length > 0 ? rulesInForce(book, this.chronicler.limitsOf(policy), isChecked) : [];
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
