import { errorCode } from "../../base/errors.js";
import type { Limits } from "../../policy/constitution/limits.js";
import type { CapsuleDraft } from "../../record/capsule/model.js";
import type { Event, Fields } from "../../record/events.js";
import type { Content } from "../model.js";
import type { Records } from "../records.js";
import { isAwake } from "./briefing.js";
import { compact } from "./compaction.js";
import { afterExperience, type Experience } from "./experience.js";
import { type Book, EMPTY_BOOK, type Rule } from "./model.js";
import { tryCandidates } from "./trials.js";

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
export type Reviser = (event: Event<"rules">, summary: string) => CapsuleDraft;

export interface Chronicle {
  /** Returns the events after a sequence number, and the sequence number that the scan reached. */
  since(after: number): Promise<{ experiences: Experience[]; cursor: number }>;
  /** Returns the limits of the constitution that the agent last ran under. */
  lastLimits(): Promise<Limits | undefined>;
}

interface StoredBook extends Content {
  readonly kind: "rules";
  readonly version: number;
  readonly book: Book;
}

interface Saved {
  readonly book: Book;
  readonly position: number;
}

/** An agent's rules: the newest version in its vault, updated with the ledger's events since then. */
export class Rulebook {
  #latest: (Saved & { readonly current: Book }) | undefined;

  constructor(
    private readonly records: Records,
    private readonly chronicle: Chronicle,
    private readonly buildRecord: Reviser,
  ) {}

  /** Returns the stored version, without the events since it was stored. */
  async stored(): Promise<Book> {
    return (await this.#load()).book;
  }

  /** Returns the up-to-date rules without saving them. */
  async read(): Promise<Book> {
    return (await this.#catchUp()).current;
  }

  /**
   * Applies `change` to the up-to-date rules, and saves the result. `change` is called again after a
   * concurrent write.
   */
  async update(change: (book: Book) => Book = (book) => book, buildRecord = this.buildRecord): Promise<Book> {
    for (let attempt = 1; ; attempt++) {
      const { book: saved, position, current } = await this.#catchUp();
      const book = await this.#normalize(change(current));
      const revision = revisionOf(saved, current, book);
      const isRevised = Object.values(revision).some(({ length }) => length > 0);
      const isDue = this.records.custodian.store.exists && book.cursor - saved.cursor > UNSAVED_RECORDS_MAX;
      if (!isRevised && !isDue && book.budget === saved.budget && book.reflected === saved.reflected)
        return book;
      try {
        const stored: StoredBook = { kind: "rules", version: VERSION, book };
        const cid = await this.records.append(stored, { label: LABEL, after: position });
        if (isRevised)
          await this.records.custodian.ledger.append(
            buildRecord({ kind: "rules", ...revision, cid }, summaryOf(revision)),
          );
        return book;
      } catch (error) {
        if (errorCode(error) !== "MEMORY_CHANGED" || attempt === ATTEMPTS_MAX) throw error;
      }
    }
  }

  /** Erases all but the newest version, so that the text of a removed rule is gone from the vault. */
  async forgetEarlierVersions(): Promise<void> {
    const keyless = this.records.custodian;
    const versions = await keyless.store.select({ kind: "rules" });
    await keyless.forget(versions.slice(0, -1).map(({ cid }) => cid));
  }

  async #load(): Promise<Saved> {
    const newest = await this.records.newest<StoredBook>("rules");
    if (!newest) return { book: EMPTY_BOOK, position: -1 };
    const { book } = newest.content;
    const head = (await this.records.custodian.ledger.newest({}))?.sequence ?? -1;
    // After a restore into a new agent, the old cursor would skip every record until the new ledger caught up.
    return {
      book: book.cursor > head ? { ...book, cursor: -1, reflected: -1 } : book,
      position: newest.position,
    };
  }

  async #catchUp(): Promise<Saved & { current: Book }> {
    const saved = await this.#load();
    const from = this.#latest?.position === saved.position ? this.#latest.current : saved.book;
    const { experiences, cursor } = await this.chronicle.since(from.cursor);
    const current = await this.#normalize({ ...experiences.reduce(afterExperience, from), cursor });
    this.#latest = { ...saved, current };
    return this.#latest;
  }

  async #normalize(book: Book): Promise<Book> {
    const limits = book.rules.some(({ limit }) => limit) ? await this.chronicle.lastLimits() : undefined;
    return compact(tryCandidates(book), (rule) => !limits || isAwake(rule, limits));
  }
}

/**
 * Compares `saved` with `after`. `learned` is the state in between, which is needed because a rule can be
 * removed before it was ever saved.
 */
function revisionOf(saved: Book, learned: Book, after: Book): Revision {
  const describeState = ({ status, form, isPinned, author }: Rule): string =>
    `${status} ${form} ${isPinned} ${author}`;
  const old = new Map(saved.rules.map((rule) => [rule.id, describeState(rule)]));
  const ids = (rules: readonly Rule[]): string[] => [...new Set(rules.map(({ id }) => id))];
  const now = new Set(ids(after.rules));
  return {
    added: ids(after.rules.filter(({ id }) => !old.has(id))),
    removed: ids([...saved.rules, ...learned.rules].filter(({ id }) => !now.has(id))),
    changed: ids(
      after.rules.filter((rule) => (old.get(rule.id) ?? describeState(rule)) !== describeState(rule)),
    ),
  };
}

function summaryOf(revision: Revision): string {
  const parts = Object.entries(revision).filter(([, ids]) => ids.length > 0);
  return `rules ${parts.map(([how, ids]) => `${how}: ${ids.length}`).join(", ")}`;
}
