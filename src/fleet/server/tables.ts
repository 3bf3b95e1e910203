// The overseer's PostgreSQL tables, as migration steps.
import { Postgres } from "../../ledger/postgres/database.js";
import { LEDGER_TABLES } from "../../ledger/postgres/tables.js";

// Untrusted text is stored as JSON, which escapes the NUL characters that PostgreSQL cannot store.
const INITIAL_TABLES = `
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

// Moves tokens and nonces into their member's row, where the tag covers them. Tagging needs the keys, so
// `adoptUntaggedRows` does that later. Renaming `is_answer` stops any 0.1 overseer that is still running,
// which would otherwise write untagged rows.
const TAGGED_MEMBERS = `
  ALTER TABLE lorica.members ADD details text, ADD tag text, ADD released_tokens json, DROP nonce, DROP nonce_until;
  UPDATE lorica.members m SET released_tokens = (
    SELECT json_agg(json_build_object('key', t.key, 'expiresMs', floor(extract(epoch FROM t.expires) * 1000)))
    FROM lorica.tokens t WHERE (t.tenant, t.role, t.name) = (m.tenant, m.role, m.name) AND NOT m.removed);
  DROP TABLE lorica.tokens;
  ALTER TABLE lorica.orders RENAME is_answer TO lapses;
  ALTER TABLE lorica.waiting DROP salt;
  UPDATE lorica.waiting SET text = NULL;
  CREATE TABLE lorica.retired_keys (tag text PRIMARY KEY, successor text NOT NULL);
  CREATE TABLE lorica.storage (member text COLLATE "C" PRIMARY KEY, bytes bigint NOT NULL)`;

const OVERSEER_TABLES = { part: "overseer", steps: [INITIAL_TABLES, TAGGED_MEMBERS] };

/** Connects, and brings the tables up to date. */
export async function openOverseerDatabase(url: string, connections: number): Promise<Postgres> {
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

/** Deletes the waiting calls that have expired. */
export async function dropExpired({ query }: Postgres): Promise<void> {
  await query("DELETE FROM lorica.waiting WHERE expires < now()");
}
