import { LEDGER_TABLES, Postgres } from "../ledger/index.js";

// Text from outside is stored as JSON, which spells out the NUL that PostgreSQL cannot hold.
const FIRST = `
  CREATE TABLE lorica.members (
    tenant text COLLATE "C", role text COLLATE "C", name text COLLATE "C",
    keys text[] NOT NULL DEFAULT '{}', removed boolean NOT NULL DEFAULT false, nonce text, nonce_until timestamptz,
    attested timestamptz, seen timestamptz, serial bigint NOT NULL DEFAULT 0, key_exchange text,
    PRIMARY KEY (tenant, role, name));
  CREATE TABLE lorica.tokens (
    key text PRIMARY KEY, tenant text NOT NULL, role text NOT NULL, name text NOT NULL, expires timestamptz NOT NULL);
  CREATE TABLE lorica.orders (
    serial bigint PRIMARY KEY, tenant text NOT NULL, is_answer boolean NOT NULL, body text NOT NULL, text text, tag text NOT NULL);
  CREATE INDEX ON lorica.orders (tenant, serial);
  CREATE TABLE lorica.policies (chain bigint REFERENCES lorica.chains, hash text, text text NOT NULL, PRIMARY KEY (chain, hash));
  CREATE TABLE lorica.reports (chain bigint PRIMARY KEY REFERENCES lorica.chains, report text, alarm text);
  CREATE TABLE lorica.waiting (
    chain bigint REFERENCES lorica.chains, id text COLLATE "C", expires timestamptz NOT NULL, salt text, text text,
    PRIMARY KEY (chain, id))`;

const OVERSEER_TABLES = { part: "overseer", steps: [FIRST] };

/** Connects, and brings the tables up to date. */
export async function openDatabase(url: string, connections: number): Promise<Postgres> {
  const database = await Postgres.open(url, connections);
  try {
    await database.migrate(LEDGER_TABLES);
    await database.migrate(OVERSEER_TABLES);
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}

export async function dropExpired({ query }: Postgres): Promise<void> {
  await query(
    "DELETE FROM lorica.waiting WHERE expires < now(); DELETE FROM lorica.tokens WHERE expires < now()",
  );
}
