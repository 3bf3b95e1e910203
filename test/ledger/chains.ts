import { join } from "node:path";
import { pathToFileURL } from "node:url";
import Database from "libsql";
import { agentFolder } from "../../src/base/home.js";
import { Identity } from "../../src/ledger/keys/identity.js";
import type { SigningKey } from "../../src/ledger/keys/signing-key.js";
import type { LedgerEntry, LedgerQuery } from "../../src/ledger/ledger.js";
import { type CapsuleDraft, type Ledger, openLedger } from "../../src/ledger/public.js";
import { sha3 } from "../../src/ledger/seal.js";
import { ledgerPath } from "../../src/ledger/store.js";
import { canonicalize, type JsonObject } from "../../src/record/capsule/canonical.js";
import { contentOf } from "../../src/record/capsule/model.js";
import { parseJson } from "../../src/record/capsule/parse.js";
import { PROJECT, type World } from "../support/world.js";

export interface Chain {
  lines: string[];
  key: SigningKey;
  database: string;
}

export const STEPS: CapsuleDraft[] = [0, 1, 2, 3].map((step) => ({
  context: { session_id: "night" },
  outcome: { summary: `step ${step}`, result: { text: 'é🌱 }"{\\', big: 2n ** 53n + 1n } },
}));

export async function entries(ledger: Ledger, query?: LedgerQuery): Promise<LedgerEntry[]> {
  const found: LedgerEntry[] = [];
  for await (const entry of ledger.read(query)) found.push(entry);
  return found;
}

export async function writeChain(
  world: World,
  agent: string,
  drafts: CapsuleDraft[] = STEPS,
): Promise<Chain> {
  const ledger = await openLedger({ home: world.home, agent });
  await Promise.all(drafts.map((draft) => ledger.append(draft)));
  const lines = (await entries(ledger)).map(({ json }) => json);
  await ledger.close();
  const folder = agentFolder(world.home, agent);
  const identity = Identity.read(folder);
  return {
    lines,
    key: identity.signingKey(identity.epochs.at(-1)?.ed25519 ?? "") as SigningKey,
    database: ledgerPath(folder),
  };
}

/** Arguments for a Node process that runs `body` with `ledger` open. */
export function writerArguments(agent: string, body: string, url?: string): string[] {
  const library = pathToFileURL(join(PROJECT, "dist/ledger/public.js"));
  const opening = `import { openLedger } from "${library}"; const ledger = await openLedger(${JSON.stringify({ agent, url })});`;
  return ["--input-type=module", "--eval", `${opening}\n${body}`];
}

export function runSql(path: string, sql: string): void {
  const database = new Database(path);
  database.exec(sql);
  database.close();
}

/** The exit code of `lorica verify`, together with its JSON. */
export async function verdictOf(world: World, ...flags: string[]): Promise<Record<string, unknown>> {
  const { code, stdout, stderr } = await world.lorica(["verify", "--json", ...flags]);
  return { code, stderr, ...JSON.parse(stdout || "{}") };
}

/** Recomputes hashes and links, and signs each record again if it is given a key. */
export function reseal(lines: string[], keys: (SigningKey | undefined)[] = []): string[] {
  let previous: string | null = null;
  return lines.map((line, at) => {
    const record: JsonObject = { ...(parseJson(line) as JsonObject), previous_hash: previous };
    const hash = sha3(canonicalize(contentOf(record)));
    const key = keys[at];
    previous = hash;
    const seal = key && { signature: key.sign(hash), signed_by: key.publicKey.slice(0, 16) };
    return canonicalize({ ...record, hash, ...seal });
  });
}
