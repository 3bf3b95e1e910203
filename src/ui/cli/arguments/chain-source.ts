// Reads the arguments that say where a chain comes from: a file, `--db` or `--pg`.
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent } from "../../../base/home.js";
import { ownChainSource } from "../../../ledger/own-chain.js";
import type { ChainSource } from "../../../ledger/sources/source.js";

export interface SourceFlags {
  readonly db?: string;
  readonly pg?: string;
  readonly tenant?: string;
  readonly agent?: string;
}

/** The source that the arguments name, if any. */
export function parseChainSource(
  file: string | undefined,
  { db, pg, tenant, agent }: SourceFlags,
): ChainSource | undefined {
  if ([file, db, pg].filter((given) => given !== undefined).length > 1) {
    throw new LoricaError("USAGE", "give only one of a file, --db and --pg");
  }
  if (pg !== undefined) return { postgres: pg, tenant, agent };
  if (tenant !== undefined) throw new LoricaError("USAGE", "--tenant goes with --pg");
  if (file !== undefined) return { file };
  return db === undefined ? undefined : { database: db };
}

/** The source that the arguments name, or else the agent's own chain. */
export function resolveChainSource(file: string | undefined, flags: SourceFlags): ChainSource {
  return parseChainSource(file, flags) ?? ownChainSource(resolveAgent(flags.agent));
}

export function emptySourceError(source: ChainSource): LoricaError {
  const name = "file" in source ? source.file : "database" in source ? source.database : "that table";
  return new LoricaError(
    "LEDGER_EMPTY",
    `${name === "-" ? "standard input" : name} holds no records`,
    "`lorica export --out FILE` writes a chain",
  );
}
