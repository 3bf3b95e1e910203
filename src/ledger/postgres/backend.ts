import { errorMessage, LoricaError } from "../../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../../base/home.js";
import { parseCheckpoint, writeCheckpoint } from "../../record/proof/checkpoint.js";
import type { KeyStatement } from "../../record/proof/succession.js";
import type { Backend, StoredRecord } from "../backend.js";
import { type ChainOptions, noChainError } from "../chain.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import { markChainInPostgres } from "../lost-ledger.js";
import type { Unsealed } from "../seal.js";
import { Sealer, type SealingStore } from "../sealer.js";
import type { ColumnFilter, Head, RecordRow, SequenceRange, StoredSigner } from "../store.js";
import {
  appendRows,
  chainNamed,
  chainWhere,
  ownTenant,
  readPage,
  type StoredChain,
  treeSoFar,
} from "./chains.js";
import { Postgres, type PostgresQuery } from "./database.js";
import { LEDGER_TABLES, toColumnValue } from "./tables.js";

const CONNECTIONS = 2;
const PAGE_RECORDS = 512;
const TENANT = /^[a-z0-9][a-z0-9_-]{0,62}$/;

/**
 * The PostgreSQL backend. A lock on the chain's row serves as its write lock. The keys stay in the agent's
 * folder.
 */
export class PostgresChain implements Backend {
  readonly #sealer: Sealer;
  #confirmedEpoch = -1;

  private constructor(
    private readonly database: Postgres,
    private readonly tenant: string,
    readonly agent: string,
    private readonly folder: string,
  ) {
    this.#sealer = new Sealer(agent, folder);
  }

  static async open(
    url: string,
    options: ChainOptions & { readonly tenant?: string | undefined },
  ): Promise<PostgresChain> {
    const agent = resolveAgent(options.agent, options.home);
    if (options.tenant !== undefined && !TENANT.test(options.tenant))
      throw new LoricaError(
        "USAGE",
        "a tenant's name has up to 63 lower-case letters, digits, dashes and underscores",
      );
    const database = await Postgres.open(url, CONNECTIONS);
    try {
      await database.migrate(LEDGER_TABLES);
      const tenant = options.tenant ?? (await ownTenant(database.query));
      return new PostgresChain(database, tenant, agent, agentFolder(resolveHome(options.home), agent));
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  async size(): Promise<number> {
    return (await this.#find())?.size ?? 0;
  }

  async *rows(filter: ColumnFilter, wanted: SequenceRange): AsyncIterable<StoredRecord> {
    const chain = await this.#find();
    const range = { ...wanted };
    for (let left = wanted.size; chain && left > 0; ) {
      range.size = Math.min(left, PAGE_RECORDS);
      const { rows, isLast } = await readPage(this.database.query, chain.id, filter, range);
      yield* rows;
      left = isLast ? 0 : left - rows.length;
      range[range.newestFirst ? "before" : "after"] = rows.at(-1)?.sequence ?? 0;
    }
  }

  async append(records: readonly Unsealed[], postQuantum: boolean): Promise<(RecordRow | undefined)[]> {
    const rows = await this.database.transaction(async (query) => {
      const chain = (await this.#lock(query)) ?? (await this.#create(query));
      const buffer = await BufferedStore.read(query, chain, records, postQuantum);
      const sealed = this.#sealer.append(buffer, records, postQuantum);
      const last = buffer.rows.at(-1);
      if (last)
        await appendRows(query, chain, buffer.rows, {
          ...chain,
          size: last.sequence + 1,
          head: last.hash,
          statements: buffer.statements,
        });
      return sealed;
    });
    // The records are already durable, so a failure here is only a warning.
    if (this.#sealer.epoch > this.#confirmedEpoch)
      await this.#confirmKey().catch((error) =>
        process.emitWarning(`Lorica could not update a key file: ${errorMessage(error)}`),
      );
    return rows;
  }

  checkpoint(): Promise<string> {
    return this.database.transaction(async (query) => {
      const chain = await this.#lock(query);
      const statement = chain?.statements.at(-1);
      if (!chain || !statement) throw noChainError(this.agent);
      const last = chain.checkpoint === null ? undefined : parseCheckpoint(chain.checkpoint);
      const head = { origin: statement.origin, size: chain.size, root: treeSoFar(chain).root() };
      if (last?.root === head.root) return last.note;
      // The key must never sign two conflicting histories.
      if (last && last.size >= head.size)
        throw new LoricaError(
          "LEDGER_ALTERED",
          "the ledger has changed since its last checkpoint",
          "run lorica verify",
        );
      const key = this.#sealer.key({ publicKey: statement.ed25519 });
      const note = writeCheckpoint(NODE_PRIMITIVES.sha256, head, statement, (body) => ({
        ed25519: key.sign(body),
        ml_dsa_65: key.signMlDsa(body),
      }));
      await query("UPDATE lorica.chains SET checkpoint = $2 WHERE id = $1", chain.id, note);
      return note;
    });
  }

  close(): Promise<void> {
    return this.database.close();
  }

  #find(): Promise<StoredChain | undefined> {
    return chainNamed(this.database.query, this.tenant, this.agent);
  }

  async #lock(query: PostgresQuery): Promise<StoredChain | undefined> {
    const chain = await chainWhere(query, "tenant = $1 AND name = $2 FOR UPDATE", this.tenant, this.agent);
    if (!chain?.warden) return chain;
    throw new LoricaError(
      "LEDGER_FOREIGN",
      `${this.agent} is a copy of a chain that lives on ${chain.warden}, and only that machine adds to it`,
    );
  }

  async #create(query: PostgresQuery): Promise<StoredChain> {
    await query(
      "INSERT INTO lorica.chains (tenant, name) VALUES ($1, $2) ON CONFLICT DO NOTHING",
      this.tenant,
      this.agent,
    );
    return (await this.#lock(query)) as StoredChain;
  }

  #confirmKey(): Promise<void> {
    return this.database.transaction(async (query) => {
      const epoch = (await this.#lock(query))?.statements.at(-1)?.epoch ?? -1;
      markChainInPostgres(this.folder);
      if (epoch >= 0) this.#sealer.confirmKey(epoch);
      this.#confirmedEpoch = epoch;
    });
  }
}

/**
 * An in-memory view of the end of a locked chain, which collects new rows. Sealing is synchronous, so it
 * cannot query the database.
 */
class BufferedStore implements SealingStore {
  readonly rows: RecordRow[] = [];
  readonly statements: KeyStatement[];

  private constructor(
    private readonly chain: StoredChain,
    private readonly takenIds: Set<string | null>,
    private readonly announcing: string,
  ) {
    this.statements = [...chain.statements];
  }

  static async read(
    query: PostgresQuery,
    chain: StoredChain,
    records: readonly Unsealed[],
    postQuantum: boolean,
  ): Promise<BufferedStore> {
    const ids = records.map(({ lookup }) => toColumnValue(lookup[0]));
    const taken = await query(
      "SELECT id FROM lorica.records WHERE chain = $1 AND id = ANY($2)",
      chain.id,
      ids,
    );
    const key = chain.statements.at(-1);
    const sql = "SELECT record FROM lorica.records WHERE chain = $1 AND sequence = $2";
    const [announcing] =
      postQuantum && key?.every_record === false ? await query(sql, chain.id, key.sequence) : [];
    return new BufferedStore(chain, new Set(taken.map(({ id }) => id)), announcing?.record ?? "");
  }

  head(): Head | undefined {
    const { size, head } = this.chain;
    return this.rows.at(-1) ?? (head === null ? undefined : { sequence: size - 1, hash: head });
  }

  signer(): StoredSigner | undefined {
    const key = this.statements.at(-1);
    return (
      key && {
        epoch: key.epoch,
        publicKey: key.ed25519,
        sequence: key.sequence,
        everyRecord: key.every_record,
        sinceMs: 0,
      }
    );
  }

  /** Sealing reads only one record: the one that announced the outgoing key. */
  json(): string {
    return this.announcing;
  }

  insert(row: RecordRow): boolean {
    const id = toColumnValue(row.lookup[0]);
    if (this.takenIds.has(id)) return false;
    this.takenIds.add(id);
    this.rows.push(row);
    return true;
  }

  addSigner(statement: KeyStatement): void {
    this.statements.push(statement);
  }
}
