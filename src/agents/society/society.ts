import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { OperatorKey } from "../../ledger/keys/operator.js";
import { PrivateDatabase } from "../../ledger/private-database.js";
import type { Queries } from "../../ledger/queries.js";
import { AssetStore, type AssetUpload, type StoredFiles } from "./asset-store.js";
import type { Act, ActOf } from "./machine/acts.js";
import { type SocietyState, STEWARD } from "./machine/state.js";
import { type ActSigner, SocietyLog } from "./replay.js";

const FORMAT = {
  version: 1,
  schema: "CREATE TABLE records (sequence INTEGER PRIMARY KEY, line TEXT NOT NULL) STRICT",
};
const PAGE_RECORDS = 500;

function knownSocieties(home: string): string[] {
  const folder = join(home, "societies");
  return existsSync(folder)
    ? readdirSync(folder).filter((name) => existsSync(join(folder, name, "records.db")))
    : [];
}

/**
 * A society, stored in the home that founded it. One write lock orders all its records, so no credit is spent
 * twice.
 */
export class Society {
  readonly replay = new SocietyLog();
  readonly assets: AssetStore;
  readonly #database: PrivateDatabase;

  private constructor(
    readonly home: string,
    readonly name: string,
  ) {
    const folder = join(home, "societies", name);
    this.#database = new PrivateDatabase(join(folder, "records.db"), FORMAT);
    this.assets = new AssetStore(join(folder, "assets"));
  }

  static async found(home: string, charter: Omit<ActOf<"found">, "type" | "key">): Promise<Society> {
    const act = { type: "found", key: new OperatorKey(home).publicKey, ...charter } as const;
    const society = new Society(home, charter.name);
    // A dry run, which validates the name before it is used as a folder's name.
    society.replay.sign(society.steward, act);
    await society.act(society.steward, act);
    return society;
  }

  /** Opens a society by name. The name may be left out if there is only one. */
  static async open(home: string, name?: string): Promise<Society> {
    const known = knownSocieties(home);
    const chosen = name ?? (known.length === 1 ? known[0] : undefined);
    if (chosen === undefined || !known.includes(chosen))
      throw new LoricaError(
        "SOCIETY_UNKNOWN",
        name === undefined && known.length > 1
          ? "there are several societies"
          : `there is no society ${name ?? "yet"}`,
        known.length > 0
          ? `--society names one of: ${known.join(", ")}`
          : "`lorica society found NAME` makes one",
      );
    const society = new Society(home, chosen);
    await society.refresh();
    return society;
  }

  get state(): SocietyState {
    return this.replay.state;
  }

  /** The name of the agent in whose chain the checks of contracts are recorded. */
  get checkAgent(): string {
    return `society.${this.name}`.slice(0, 64);
  }

  get steward(): ActSigner {
    const key = new OperatorKey(this.home);
    return { id: STEWARD, sign: (text) => key.sign(text) };
  }

  /**
   * Signs and appends an act, and resolves to its sequence number once it is durable. If `act` is a function,
   * it is called under the write lock with the latest state, and may return undefined to append nothing.
   */
  async act(signer: ActSigner, act: Act | ((state: SocietyState) => Act | undefined)): Promise<number> {
    const sequence = await this.#database.write((sql) => {
      this.#catchUp(sql);
      const next = typeof act === "function" ? act(this.state) : act;
      if (next)
        sql.run("INSERT INTO records VALUES (?, ?)", this.replay.size, this.replay.sign(signer, next));
      return this.replay.size;
    });
    await this.refresh();
    return sequence;
  }

  /**
   * Stores files, and then appends an act that names them. A refused act leaves no files behind, unless a
   * concurrent act caused the refusal.
   */
  async actWithFiles<const Uploads extends readonly AssetUpload[]>(
    signer: ActSigner,
    uploads: Uploads,
    actOf: (files: StoredFiles<Uploads>) => Act,
  ): Promise<{ sequence: number; files: StoredFiles<Uploads> }> {
    const files = await this.assets.store(uploads, (named) => this.replay.sign(signer, actOf(named)));
    return { sequence: await this.act(signer, actOf(files)), files };
  }

  /** Publishes a file as an asset. Resolves to its hash. */
  async publish(
    signer: ActSigner,
    upload: AssetUpload,
    terms: Pick<ActOf<"publish">, "kind" | "royalty">,
  ): Promise<string> {
    const { files } = await this.actWithFiles(signer, [upload], ([{ name, hash }]) => ({
      type: "publish",
      asset: hash,
      name,
      ...terms,
    }));
    return files[0].hash;
  }

  /** Applies the records that other processes have appended. */
  refresh(): Promise<void> {
    return this.#database.read((sql) => this.#catchUp(sql));
  }

  async *lines(): AsyncIterable<string> {
    for (let first = 0; first < this.replay.size; first += PAGE_RECORDS)
      yield* await this.#database.read((sql) => pageFrom(sql, first));
  }

  close(): void {
    this.#database.close();
  }

  /**
   * Skips signature checks, because each record was checked when it was written and no sandbox can reach this
   * file.
   */
  #catchUp(sql: Queries): void {
    for (let page = pageFrom(sql, this.replay.size); page.length > 0; page = pageFrom(sql, this.replay.size))
      for (const line of page) this.replay.apply(line, false);
  }
}

function pageFrom(sql: Queries, first: number): string[] {
  const rows = `(SELECT * FROM records WHERE sequence >= ? ORDER BY sequence LIMIT ${PAGE_RECORDS})`;
  return sql.value<string[]>("json_group_array(line ORDER BY sequence)", rows, first) ?? [];
}
