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
/** Counts are worked out from the chain, and stored only now and then. */
const UNSAVED_RECORDS_MAX = 1000;
const ATTEMPTS_MAX = 20;

/** The ids of the rules that a new version of the book adds, drops or states otherwise. */
type Revision = Omit<Fields<"rules">, "cid">;

/** Makes the record of a revision. */
export type Reviser = (event: Event<"rules">, summary: string) => CapsuleDraft;

export interface Chronicle {
  /** What the chain holds after a sequence, and the sequence that it reached. */
  since(after: number): Promise<{ experiences: Experience[]; cursor: number }>;
  /** Of the constitution that the agent last ran under. */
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

/** An agent's rules: the last version in its vault, and what its chain has taught since. */
export class Rulebook {
  #latest: (Saved & { readonly current: Book }) | undefined;

  constructor(
    private readonly records: Records,
    private readonly chronicle: Chronicle,
    private readonly reviser: Reviser,
  ) {}

  /** Without what has happened since it was stored. */
  async stored(): Promise<Book> {
    return (await this.#load()).book;
  }

  /** It writes nothing. */
  async read(): Promise<Book> {
    return (await this.#catchUp()).current;
  }

  /** Stores what was learned and what `change` makes of that. `change` may be called again. */
  async update(change: (book: Book) => Book = (book) => book, reviser = this.reviser): Promise<Book> {
    for (let attempt = 1; ; attempt++) {
      const { book: saved, position, current } = await this.#catchUp();
      const book = await this.#settled(change(current));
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
            reviser({ kind: "rules", ...revision, cid }, summaryOf(revision)),
          );
        return book;
      } catch (error) {
        if (errorCode(error) !== "MEMORY_CHANGED" || attempt === ATTEMPTS_MAX) throw error;
      }
    }
  }

  /** So that the text of a removed rule is nowhere. */
  async forgetEarlierVersions(): Promise<void> {
    const { custodian } = this.records;
    const versions = await custodian.store.select({ kind: "rules" });
    await custodian.forget(versions.slice(0, -1).map(({ cid }) => cid));
  }

  async #load(): Promise<Saved> {
    const newest = await this.records.newest<StoredBook>("rules");
    if (!newest) return { book: EMPTY_BOOK, position: -1 };
    const { book } = newest.content;
    const head = (await this.records.custodian.ledger.newest({}))?.sequence ?? -1;
    // A vault that was restored beside a new chain would be deaf to it until that grew as long as the old.
    return {
      book: book.cursor > head ? { ...book, cursor: -1, reflected: -1 } : book,
      position: newest.position,
    };
  }

  async #catchUp(): Promise<Saved & { current: Book }> {
    const saved = await this.#load();
    const from = this.#latest?.position === saved.position ? this.#latest.current : saved.book;
    const { experiences, cursor } = await this.chronicle.since(from.cursor);
    const current = await this.#settled({ ...experiences.reduce(afterExperience, from), cursor });
    this.#latest = { ...saved, current };
    return this.#latest;
  }

  async #settled(book: Book): Promise<Book> {
    const limits = book.rules.some(({ limit }) => limit) ? await this.chronicle.lastLimits() : undefined;
    return compact(tryCandidates(book), (rule) => !limits || isAwake(rule, limits));
  }
}

/** `learned` lies between the two: a rule can be removed before it was ever stored. */
function revisionOf(saved: Book, learned: Book, after: Book): Revision {
  const stated = ({ status, form, isPinned, author }: Rule): string =>
    `${status} ${form} ${isPinned} ${author}`;
  const old = new Map(saved.rules.map((rule) => [rule.id, stated(rule)]));
  const ids = (rules: readonly Rule[]): string[] => [...new Set(rules.map(({ id }) => id))];
  const now = new Set(ids(after.rules));
  return {
    added: ids(after.rules.filter(({ id }) => !old.has(id))),
    removed: ids([...saved.rules, ...learned.rules].filter(({ id }) => !now.has(id))),
    changed: ids(after.rules.filter((rule) => (old.get(rule.id) ?? stated(rule)) !== stated(rule))),
  };
}

function summaryOf(revision: Revision): string {
  const parts = Object.entries(revision).filter(([, ids]) => ids.length > 0);
  return `rules ${parts.map(([how, ids]) => `${how}: ${ids.length}`).join(", ")}`;
}
