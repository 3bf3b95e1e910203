import { readKeptPolicy } from "../constitution/index.js";
import { errorMessage } from "../errors.js";
import { resolveHome } from "../home.js";
import { BUNDLE, checkpointsToHandOver, DOCUMENT_VERSION, type Ledger } from "../ledger/index.js";
import { parseCheckpoint } from "../proof/index.js";
import { entryOf, RUN_DOMAIN } from "../warden/index.js";
import { tell } from "./output.js";

/** JSON Lines: a header with all that an auditor needs beside the records, then the records that it covers. */
export async function* bundleLines(
  ledger: Ledger,
  agent: string,
  written: { records: number },
): AsyncIterable<string> {
  const checkpoints = await checkpointsToHandOver({ agent });
  const { origin, size } = parseCheckpoint(checkpoints.at(-1)?.note ?? "");
  yield JSON.stringify({
    format: BUNDLE,
    version: DOCUMENT_VERSION,
    agent,
    origin,
    checkpoints,
    policies: await policiesOf(ledger),
  });
  for await (const { json } of ledger.read({ limit: size })) {
    written.records++;
    yield json;
  }
}

async function policiesOf(ledger: Ledger): Promise<Record<string, string>> {
  const hashes = new Set<string>();
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow" }))
    hashes.add(entryOf(record)?.policy ?? "");
  hashes.delete("");
  const policies: Record<string, string> = {};
  for (const hash of hashes) {
    try {
      policies[hash] = readKeptPolicy(resolveHome(), hash).text;
    } catch (error) {
      tell(`lorica: the bundle lacks policy ${hash}: ${errorMessage(error)}`);
    }
  }
  return policies;
}
