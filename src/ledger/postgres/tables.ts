import { hash } from "node:crypto";
import type { Json } from "../../record/capsule/canonical.js";
import type { Migrations } from "./database.js";

const PLAIN_CHARACTERS_MAX = 200;
const DIGEST_MARK = "sha256:";

// The owner of the tables sees every tenant. Any other user with USAGE on the schema sees only the tenant of
// the same name, cannot append to replicas, and cannot change or remove any record.
const VERSION_1 = `
  CREATE TABLE lorica.chains (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    warden text COLLATE "C",
    origin text UNIQUE,
    first_key text,
    size bigint NOT NULL DEFAULT 0,
    head text,
    peaks text[] NOT NULL DEFAULT '{}',
    foreign_epoch bigint NOT NULL DEFAULT 0,
    post_quantum boolean NOT NULL DEFAULT false,
    keys text NOT NULL DEFAULT '[]',
    checkpoint text,
    UNIQUE (tenant, name));
  CREATE INDEX ON lorica.chains (tenant, warden);
  CREATE TABLE lorica.records (
    chain bigint, sequence bigint, hash text COLLATE "C" NOT NULL, id text COLLATE "C" NOT NULL,
    type text COLLATE "C", domain text COLLATE "C", parent_id text COLLATE "C", session_id text COLLATE "C",
    status text COLLATE "C", time text COLLATE "C", record text NOT NULL,
    PRIMARY KEY (chain, sequence), UNIQUE (id, chain));
  CREATE INDEX ON lorica.records USING hash (hash);
  CREATE INDEX ON lorica.records (chain, parent_id, sequence) WHERE parent_id IS NOT NULL;
  CREATE INDEX ON lorica.records (chain, session_id, sequence) WHERE session_id IS NOT NULL;
  CREATE INDEX ON lorica.records (chain, domain, sequence);
  CREATE INDEX ON lorica.records (chain, type, sequence);
  CREATE INDEX ON lorica.records (chain, status, sequence);
  CREATE TABLE lorica.spans (chain bigint, span bigint, earliest text COLLATE "C", latest text COLLATE "C", PRIMARY KEY (chain, span));

  ALTER TABLE lorica.chains ENABLE ROW LEVEL SECURITY;
  ALTER TABLE lorica.records ENABLE ROW LEVEL SECURITY;
  ALTER TABLE lorica.spans ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON lorica.chains USING (tenant = current_user) WITH CHECK (tenant = current_user AND warden IS NULL);
  CREATE POLICY own ON lorica.records USING (chain IN (SELECT c.id FROM lorica.chains c))
    WITH CHECK (chain IN (SELECT c.id FROM lorica.chains c WHERE c.warden IS NULL));
  CREATE POLICY own ON lorica.spans USING (chain IN (SELECT c.id FROM lorica.chains c))
    WITH CHECK (chain IN (SELECT c.id FROM lorica.chains c WHERE c.warden IS NULL));
  GRANT SELECT, INSERT (tenant, name), UPDATE (size, head, peaks, foreign_epoch, post_quantum, keys, checkpoint)
    ON lorica.chains TO PUBLIC;
  GRANT SELECT, INSERT ON lorica.records, lorica.spans TO PUBLIC`;

export const LEDGER_TABLES: Migrations = { part: "ledger", steps: [VERSION_1] };

/**
 * The lookup column's value for a field. PostgreSQL cannot store NUL or index long text, so such values are
 * replaced by their digest.
 */
export function toColumnValue(value: Json | undefined): string | null {
  if (typeof value !== "string") return null;
  const isPlain =
    value.length <= PLAIN_CHARACTERS_MAX && !value.includes("\0") && !value.startsWith(DIGEST_MARK);
  return isPlain ? value.toWellFormed() : DIGEST_MARK + hash("sha256", value.toWellFormed());
}
