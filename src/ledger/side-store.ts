import { createHash, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../errors.js";
import { Queries } from "./queries.js";
import {
  connect,
  createPrivateFile,
  type Database,
  inTransaction,
  storageError,
  whenUnlocked,
} from "./sqlite.js";

const FORMAT_VERSION = 1;
export const TEXT_CHARACTERS_MAX = 4 << 20;
const RUN_CHARACTERS_MAX = 2 ** 30;
const PURGE_EVERY_MS = 3_600_000;

// Without `secure_delete`, erased text would stay in free pages.
const SETTINGS =
  "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -1024";
const CREATE_SCHEMA = `
  CREATE TABLE IF NOT EXISTS texts (hash TEXT NOT NULL UNIQUE, run TEXT NOT NULL, call TEXT NOT NULL,
    made_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL, salt TEXT NOT NULL, text TEXT) STRICT;
  CREATE INDEX IF NOT EXISTS texts_by_expiry ON texts (expires_ms);
  PRAGMA user_version = ${FORMAT_VERSION}`;

export interface KeptText {
  readonly salt: string;
  /** Null if only the salt was kept, with which a holder of the text can prove it. */
  readonly text: string | null;
}

export interface TextOwner {
  readonly run: string;
  readonly call: string;
  readonly retentionMs: number;
}

/** Every field that is given must fit. */
export interface TextFilter {
  readonly run?: string | undefined;
  readonly call?: string | undefined;
  readonly beforeMs?: number | undefined;
}

export function saltedHash(salt: string, text: string | Uint8Array): string {
  return createHash("sha3-256").update(salt).update(text).digest("hex");
}

/**
 * The private text that records name by a salted hash. Once text and salt are erased, the hash tells nothing
 * even of a text that could be guessed. Nothing is created on disk until the first `keep`.
 */
export class SideStore {
  readonly #path: string;
  #open: { database: Database; sql: Queries } | undefined;
  #room = RUN_CHARACTERS_MAX;
  #purgedAt = Number.NEGATIVE_INFINITY;

  constructor(agentFolder: string) {
    this.#path = join(agentFolder, "texts.db");
  }

  /** Resolves to the hash once the text is durable. Of bytes, or of a text past a limit, only the salt is kept. */
  async keep(content: string | Uint8Array, { run, call, retentionMs }: TextOwner): Promise<string> {
    const salt = randomBytes(16).toString("hex");
    const hash = saltedHash(salt, content);
    const text =
      typeof content === "string" && content.length <= Math.min(TEXT_CHARACTERS_MAX, this.#room)
        ? content
        : null;
    this.#room -= text?.length ?? 0;
    const row = [hash, run, call, Date.now(), Date.now() + retentionMs, salt, text];
    await this.#attempt("write", () =>
      this.#connect().sql.run("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?)", ...row),
    );
    if (performance.now() - this.#purgedAt > PURGE_EVERY_MS) await this.purgeExpired();
    return hash;
  }

  /** Undefined once it is erased or has expired. */
  async find(hash: string): Promise<KeptText | undefined> {
    if (!existsSync(this.#path)) return undefined;
    const kept = await this.#attempt("read", () =>
      this.#connect().sql.value<KeptText>(
        "json_object('salt', salt, 'text', text)",
        "texts WHERE hash = ? AND expires_ms > ?",
        hash,
        Date.now(),
      ),
    );
    if (!kept || kept.text === null || saltedHash(kept.salt, kept.text) === hash) return kept;
    throw new LoricaError("LEDGER_ALTERED", `a text in ${this.#path} does not match its sealed hash ${hash}`);
  }

  /** Returns how many texts went. Afterwards they are in no page and no log of the database. */
  erase({ run, call, beforeMs }: TextFilter): Promise<number> {
    const condition = "run = coalesce(?, run) AND call = coalesce(?, call) AND made_ms < ?";
    return this.#delete(condition, [run ?? null, call ?? null, beforeMs ?? Number.MAX_SAFE_INTEGER], true);
  }

  purgeExpired(): Promise<number> {
    this.#purgedAt = performance.now();
    return this.#delete("expires_ms <= ?", [Date.now()], false);
  }

  close(): void {
    this.#open?.sql.forget();
    this.#open?.database.close();
    this.#open = undefined;
  }

  /** With `always`, the log is emptied even if nothing went: an earlier erasure may have been cut short. */
  async #delete(condition: string, parameters: (string | number | null)[], always: boolean): Promise<number> {
    if (!existsSync(this.#path)) return 0;
    const count = await this.#attempt("write", () =>
      this.#connect().sql.run(`DELETE FROM texts WHERE ${condition}`, ...parameters),
    );
    if (count > 0 || always) await this.#attempt("write", () => this.#emptyLog());
    return count;
  }

  #emptyLog(): void {
    const { busy } = this.#connect().sql.prepared("PRAGMA wal_checkpoint(TRUNCATE)").get() as {
      busy: number;
    };
    if (busy) throw Object.assign(new Error("a reader holds the log"), { code: "SQLITE_BUSY" });
  }

  #connect(): { database: Database; sql: Queries } {
    if (this.#open) return this.#open;
    createPrivateFile(this.#path);
    const database = connect(this.#path, "mode=rw");
    try {
      database.exec(SETTINGS);
      const { user_version: version } = database.prepare("PRAGMA user_version").get() as {
        user_version: number;
      };
      if (version > FORMAT_VERSION)
        throw new LoricaError("LEDGER_VERSION", `${this.#path} has version ${version}`, "upgrade Lorica");
      if (version === 0) {
        database.exec("PRAGMA journal_mode = WAL");
        inTransaction(database, () => database.exec(CREATE_SCHEMA));
      }
    } catch (error) {
      database.close();
      throw error;
    }
    this.#open = { database, sql: new Queries(database) };
    return this.#open;
  }

  #attempt<T>(action: "read" | "write", step: () => T): Promise<T> {
    return whenUnlocked(step).catch((error) => Promise.reject(storageError(action, this.#path, error)));
  }
}
