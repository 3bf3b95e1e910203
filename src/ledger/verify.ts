import { createReadStream, existsSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { errorMessage, LoricaError } from "../errors.js";
import {
  ChainVerifier,
  type Level,
  type Primitives,
  readChainFile,
  type TrustedKey,
  type Verdict,
} from "../proof/index.js";
import { sha3 } from "./seal.js";
import { connect, storageError, whenUnlocked } from "./sqlite.js";
import { readChainTable } from "./tables.js";

/** A file named `-` is standard input. */
export type ChainSource = { readonly file: string } | { readonly database: string };

interface Sodium {
  crypto_sign_verify_detached(signature: Buffer, message: Buffer, publicKey: Buffer): boolean;
}

let sodium: Sodium | undefined;

const PRIMITIVES: Primitives = {
  sha3,
  verify(signature, text, publicKey) {
    // Quicker than node:crypto, and it refuses weak keys as the Python reference does.
    sodium ??= createRequire(import.meta.url)("sodium-native") as Sodium;
    return sodium.crypto_sign_verify_detached(
      Buffer.from(signature, "hex"),
      Buffer.from(text),
      Buffer.from(publicKey, "hex"),
    );
  },
};

export async function verifySource(
  source: ChainSource,
  level: Level,
  keys: readonly TrustedKey[],
): Promise<Verdict> {
  const newVerifier = (): ChainVerifier => new ChainVerifier(level, keys, PRIMITIVES);
  if ("file" in source) return verifyFile(source.file, newVerifier());
  try {
    return await verifyDatabase(realpathSync(source.database), newVerifier);
  } catch (error) {
    throw storageError("read", source.database, error);
  }
}

async function verifyFile(file: string, verifier: ChainVerifier): Promise<Verdict> {
  try {
    await readChainFile(file === "-" ? process.stdin : createReadStream(file), verifier);
    return verifier.verdict();
  } catch (cause) {
    const message = `cannot read ${file === "-" ? "standard input" : file}: ${errorMessage(cause)}`;
    const hint = cause instanceof LoricaError ? cause.hint : undefined;
    throw new LoricaError("CHAIN_UNREADABLE", message, hint, { cause });
  }
}

/**
 * Even a read-only connection leaves log files beside a WAL database. So a database at rest is read without
 * locks, and that result counts only if no writer came meanwhile.
 */
async function verifyDatabase(path: string, newVerifier: () => ChainVerifier): Promise<Verdict> {
  const pass = (access: "mode=ro" | "mode=ro&immutable=1"): Verdict => {
    const verifier = newVerifier();
    const database = connect(path, access);
    try {
      readChainTable(database, path, verifier);
      return verifier.verdict();
    } finally {
      database.close();
    }
  };
  if (!statSync(path).isFile()) throw new Error("it is not a file");
  const before = restingState(path);
  if (before !== undefined) {
    try {
      const verdict = pass("mode=ro&immutable=1");
      if (restingState(path) === before) return verdict;
    } catch (error) {
      if (restingState(path) === before) throw error;
    }
  }
  return whenUnlocked(() => pass("mode=ro"));
}

/** Something that changes when the database does; undefined while a writer's log lies beside it. */
function restingState(path: string): string | undefined {
  if (existsSync(`${path}-wal`) || existsSync(`${path}-journal`)) return undefined;
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return `${size} ${mtimeNs}`;
}
