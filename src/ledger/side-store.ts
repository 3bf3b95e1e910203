import { createHash, randomBytes } from "node:crypto";
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nowForExpiry } from "../base/clock-jumps.js";
import { LoricaError } from "../base/errors.js";
import { freeTextOf } from "../record/encode.js";
import { readEnvelope } from "../record/envelope.js";
import type { Event } from "../record/events.js";
import { PrivateDatabase } from "./private-database.js";
import { storedOutputs } from "./run-output.js";

export const STORED_TEXT_CHARACTERS_MAX = 4 << 20;
const RUN_CHARACTERS_MAX = 2 ** 30;
const PURGE_EVERY_MS = 3_600_000;
const REBUILD_EVERY_MS = 86_400_000;
const FORMAT = {
  version: 1,
  schema: `
    CREATE TABLE texts (hash TEXT NOT NULL UNIQUE, run TEXT NOT NULL, call TEXT NOT NULL,
      made_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL, salt TEXT NOT NULL, text TEXT) STRICT;
    CREATE INDEX texts_by_expiry ON texts (expires_ms)`,
};

export interface KeptText {
  readonly salt: string;
  /**
   * Null if only the salt was stored. Someone who has the text can still use the salt to prove that it
   * matches.
   */
  readonly text: string | null;
}

export interface TextOwner {
  readonly run: string;
  readonly call: string;
  readonly retentionMs: number;
}

/** Selects texts. Every field that is given must match. */
interface TextFilter {
  readonly run?: string | undefined;
  readonly call?: string | undefined;
  readonly beforeMs?: number | undefined;
}

export function saltedHash(salt: string, text: string | Uint8Array): string {
  return createHash("sha3-256").update(salt).update(text).digest("hex");
}

/**
 * Erasable storage for the private text that records refer to by a salted hash. Once the text and its random
 * salt are erased, the hash reveals nothing, even about a text that could be guessed. Nothing is created on
 * disk until the first `keep`.
 */
export class SideStore {
  readonly #database: PrivateDatabase;
  #charactersLeft: number;
  #purgedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly agentFolder: string,
    charactersMax: number = RUN_CHARACTERS_MAX,
  ) {
    this.#charactersLeft = charactersMax;
    this.#database = new PrivateDatabase(join(agentFolder, "texts.db"), FORMAT);
  }

  /**
   * Stores text, and resolves to its salted hash once it is durable. For binary content, or text over a size
   * limit, it stores only the salt.
   */
  async keep(content: string | Uint8Array, owner: TextOwner): Promise<string> {
    const text =
      typeof content === "string" &&
      content.length <= Math.min(STORED_TEXT_CHARACTERS_MAX, this.#charactersLeft)
        ? content
        : null;
    this.#charactersLeft -= text?.length ?? 0;
    return this.#insert(content, text, owner);
  }

  async #insert(
    content: string | Uint8Array,
    text: string | null,
    { run, call, retentionMs }: TextOwner,
  ): Promise<string> {
    const salt = randomBytes(16).toString("hex");
    const hash = saltedHash(salt, content);
    const row = [hash, run, call, Date.now(), Date.now() + retentionMs, salt, text];
    await this.#database.write((sql) => sql.run("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?)", ...row));
    if (performance.now() - this.#purgedAt > PURGE_EVERY_MS) await this.purgeExpired();
    return hash;
  }

  /** Looks up a text, and checks it against its hash. Undefined if it was erased or has expired. */
  async find(hash: string): Promise<KeptText | undefined> {
    if (!this.#database.exists) return undefined;
    const kept = await this.#database.read((sql) =>
      sql.value<KeptText>(
        "json_object('salt', salt, 'text', text)",
        "texts WHERE hash = ? AND expires_ms > ?",
        hash,
        Date.now(),
      ),
    );
    if (!kept || kept.text === null || saltedHash(kept.salt, kept.text) === hash) return kept;
    throw new LoricaError(
      "LEDGER_ALTERED",
      `a text in ${this.#database.path} does not match its sealed hash ${hash}`,
      "restore that file from a backup, or do without the text: lorica erase",
    );
  }

  /**
   * Stores only a salted hash of `original`, so that it can be recognized later although the stored text is
   * redacted. No record refers to this fingerprint, so it is never exported. It is erased with the rest of
   * its call's text.
   */
  async keepFingerprint(original: string, owner: TextOwner): Promise<void> {
    await this.keep(Buffer.from(original), owner);
  }

  /**
   * Returns a function that recognizes the original text of a call or task. Undefined if there is no
   * fingerprint.
   */
  async fingerprintOf(call: string): Promise<((text: string) => boolean) | undefined> {
    if (!this.#database.exists) return undefined;
    const found = await this.#database.read((sql) =>
      sql.value<[hash: string, salt: string][]>(
        "json_group_array(json_array(hash, salt))",
        "texts WHERE call = ? AND text IS NULL AND expires_ms > ?",
        call,
        Date.now(),
      ),
    );
    return found?.length
      ? (text) => found.some(([hash, salt]) => saltedHash(salt, text) === hash)
      : undefined;
  }

  async text(hash: string): Promise<string | undefined> {
    return (await this.find(hash))?.text ?? undefined;
  }

  /** The text that a record refers to, if it refers to one and that is still stored. */
  async findFor(record: unknown): Promise<KeptText | undefined> {
    const { textHash } = readEnvelope(record);
    return textHash === undefined ? undefined : this.find(textHash);
  }

  /**
   * Stores an event's free text, and returns the event with its hash in `text`. Seal the event only after
   * this.
   */
  async keepFreeText<Kept extends Event>(event: Kept, run: string, retentionMs: number): Promise<Kept> {
    const text = freeTextOf(event);
    // The agent cannot get rid of this text: it belongs to no call that could be forgotten, and no size limit
    // applies.
    return text === undefined
      ? event
      : { ...event, text: await this.#insert(text, text, { run, call: "", retentionMs }) };
  }

  /**
   * Erases the matching texts, leaving no copy in any page or log of the database. Returns how many were
   * erased, counting each run's output as one.
   */
  async erase({ run, call, beforeMs = Number.MAX_SAFE_INTEGER }: TextFilter): Promise<number> {
    const outputs = storedOutputs(this.agentFolder).filter(
      (output) => call === undefined && output.run === (run ?? output.run) && output.madeMs < beforeMs,
    );
    for (const output of outputs) output.remove();
    const condition = "run = coalesce(?, run) AND call = coalesce(?, call) AND made_ms < ?";
    return outputs.length + (await this.#delete(condition, [run ?? null, call ?? null, beforeMs], true));
  }

  async purgeExpired(): Promise<number> {
    const outputs = storedOutputs(this.agentFolder);
    if (!this.#database.exists && outputs.length === 0) return 0;
    this.#purgedAt = performance.now();
    const nowMs = nowForExpiry(this.agentFolder);
    const expired = outputs.filter(({ expiresMs }) => expiresMs <= nowMs);
    for (const output of expired) output.remove();
    const count = await this.#delete("expires_ms <= ?", [nowMs], false);
    await this.#rebuildIfDue(count > 0).catch(() => {}); // It needs free space, and is retried later.
    return expired.length + count;
  }

  close(): void {
    this.#database.close();
  }

  /**
   * Runs VACUUM if expired text was deleted since the last one. SQLite leaves a copy behind when it moves a
   * row between pages, and only VACUUM removes it. That rewrites the whole file, so it runs at most once a
   * day.
   */
  async #rebuildIfDue(hasExpired: boolean): Promise<void> {
    const [owed, done] = ["owed", "done"].map((state) =>
      join(this.agentFolder, `texts.rebuild-${state}`),
    ) as [string, string];
    if (hasExpired) writeFileSync(owed, "", { mode: 0o600 });
    else if (!existsSync(owed)) return;
    const doneMs = statSync(done, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Math.abs(Date.now() - doneMs) < REBUILD_EVERY_MS) return;
    writeFileSync(done, "", { mode: 0o600 }); // Written first, so that other processes do not also start one.
    await this.#database.scrub(true);
    rmSync(owed, { force: true });
  }

  /**
   * Deletes rows. A requested erasure scrubs the file even if nothing matched, because an earlier one may
   * have been interrupted.
   */
  async #delete(
    condition: string,
    parameters: (string | number | null)[],
    isOnRequest: boolean,
  ): Promise<number> {
    if (!this.#database.exists) return 0;
    const count = await this.#database.write((sql) =>
      sql.run(`DELETE FROM texts WHERE ${condition}`, ...parameters),
    );
    if (count > 0 || isOnRequest) await this.#database.scrub(isOnRequest);
    return count;
  }
}
