import { errorCode } from "../../base/errors.js";
import type { ToolLimits } from "../../policy/tools/limits.js";
import type { CapsuleDraft } from "../../record/capsule/model.js";
import type { Event, Fields } from "../../record/events.js";
import type { BlockContent } from "../model.js";
import type { VaultRecords } from "../records.js";
import { appliesUnderLimits } from "./briefing.js";
import { compactRules } from "./compaction.js";
import { applyLearningEvent, type LearningEvent } from "./learning-events.js";
import { EMPTY_RULEBOOK, type Rule, type RulebookState } from "./model.js";
import { startCandidateTrials } from "./trials.js";

const VERSION = 1;
const LABEL = "book";
/**
 * The rules' counters can be recomputed from the ledger, so on their own they are saved only after this many
 * records.
 */
const UNSAVED_RECORDS_MAX = 1000;
const ATTEMPTS_MAX = 20;

/** The ids of the rules that a new version adds, removes or changes. */
type Revision = Omit<Fields<"rules">, "cid">;

/** Builds the ledger record for a revision. */
export type RevisionRecordBuilder = (event: Event<"rules">, summary: string) => CapsuleDraft;

export interface LearningSource {
  /** Returns the events after a sequence number, and the sequence number that the scan reached. */
  since(after: number): Promise<{ experiences: LearningEvent[]; cursor: number }>;
  /** Returns the limits of the constitution that the agent last ran under. */
  lastLimits(): Promise<ToolLimits | undefined>;
}

interface StoredBook extends BlockContent {
  readonly kind: "rules";
  readonly version: number;
  readonly book: RulebookState;
}

interface Saved {
  readonly book: RulebookState;
  readonly position: number;
}

/** An agent's rules: the newest version in its vault, updated with the ledger's events since then. */
export class Rulebook {
  #latest: (Saved & { readonly current: RulebookState }) | undefined;

  constructor(
    private readonly records: VaultRecords,
    private readonly source: LearningSource,
    private readonly buildRecord: RevisionRecordBuilder,
  ) {}

  /** Returns the stored version, without the events since it was stored. */
  async stored(): Promise<RulebookState> {
    return (await this.#load()).book;
  }

  /** Returns the up-to-date rules without saving them. */
  async read(): Promise<RulebookState> {
    return (await this.#catchUp()).current;
  }

  /**
   * Applies `change` to the up-to-date rules, and saves the result. `change` is called again after a
   * concurrent write.
   */
  async update(
    change: (book: RulebookState) => RulebookState = (book) => book,
    buildRecord = this.buildRecord,
  ): Promise<RulebookState> {
    for (let attempt = 1; ; attempt++) {
      const { book: saved, position, current } = await this.#catchUp();
      const book = await this.#normalize(change(current));
      const revision = diffRules(saved, current, book);
      const isRevised = Object.values(revision).some(({ length }) => length > 0);
      const isDue = this.records.keyless.store.exists && book.cursor - saved.cursor > UNSAVED_RECORDS_MAX;
      if (!isRevised && !isDue && book.budget === saved.budget && book.reflected === saved.reflected)
        return book;
      try {
        const stored: StoredBook = { kind: "rules", version: VERSION, book };
        const cid = await this.records.append(stored, { label: LABEL, after: position });
        if (isRevised)
          await this.records.keyless.ledger.append(
            buildRecord({ kind: "rules", ...revision, cid }, summarizeRevision(revision)),
          );
        return book;
      } catch (error) {
        if (errorCode(error) !== "MEMORY_CHANGED" || attempt === ATTEMPTS_MAX) throw error;
      }
    }
  }

  /** Erases all but the newest version, so that the text of a removed rule is gone from the vault. */
  async forgetEarlierVersions(): Promise<void> {
    const keyless = this.records.keyless;
    const versions = await keyless.store.select({ kind: "rules" });
    await keyless.forget(versions.slice(0, -1).map(({ cid }) => cid));
  }

  async #load(): Promise<Saved> {
    const newest = await this.records.newest<StoredBook>("rules");
    if (!newest) return { book: EMPTY_RULEBOOK, position: -1 };
    const { book } = newest.content;
    const head = (await this.records.keyless.ledger.newest({}))?.sequence ?? -1;
    // After a restore into a new agent, the old cursor would skip every record until the new ledger caught up.
    return {
      book: book.cursor > head ? { ...book, cursor: -1, reflected: -1 } : book,
      position: newest.position,
    };
  }

  async #catchUp(): Promise<Saved & { current: RulebookState }> {
    const saved = await this.#load();
    const from = this.#latest?.position === saved.position ? this.#latest.current : saved.book;
    const { experiences, cursor } = await this.source.since(from.cursor);
    const current = await this.#normalize({ ...experiences.reduce(applyLearningEvent, from), cursor });
    this.#latest = { ...saved, current };
    return this.#latest;
  }

  async #normalize(book: RulebookState): Promise<RulebookState> {
    const limits = book.rules.some(({ limit }) => limit) ? await this.source.lastLimits() : undefined;
    return compactRules(startCandidateTrials(book), (rule) => !limits || appliesUnderLimits(rule, limits));
  }
}

/**
 * Compares `saved` with `after`. `learned` is the state in between, which is needed because a rule can be
 * removed before it was ever saved.
 */
function diffRules(saved: RulebookState, learned: RulebookState, after: RulebookState): Revision {
  const describeState = ({ status, form, isPinned, author }: Rule): string =>
    `${status} ${form} ${isPinned} ${author}`;
  const savedStates = new Map(saved.rules.map((rule) => [rule.id, describeState(rule)]));
  const ids = (rules: readonly Rule[]): string[] => [...new Set(rules.map(({ id }) => id))];
  const now = new Set(ids(after.rules));
  return {
    added: ids(after.rules.filter(({ id }) => !savedStates.has(id))),
    removed: ids([...saved.rules, ...learned.rules].filter(({ id }) => !now.has(id))),
    changed: ids(
      after.rules.filter((rule) => (savedStates.get(rule.id) ?? describeState(rule)) !== describeState(rule)),
    ),
  };
}

function summarizeRevision(revision: Revision): string {
  const parts = Object.entries(revision).filter(([, ids]) => ids.length > 0);
  return `rules ${parts.map(([how, ids]) => `${how}: ${ids.length}`).join(", ")}`;
}
