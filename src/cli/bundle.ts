import { readKeptPolicy } from "../constitution/index.js";
import { errorMessage } from "../errors.js";
import { fieldsOf, gateEntryOf, OPERATOR_DOMAIN } from "../gate/index.js";
import { agentFolder, resolveHome } from "../home.js";
import {
  BUNDLE,
  BUNDLED_TEXT,
  checkpointsToHandOver,
  DOCUMENT_VERSION,
  type Ledger,
  SideStore,
} from "../ledger/index.js";
import { parseCheckpoint } from "../proof/index.js";
import { entryOf, RUN_DOMAIN } from "../warden/index.js";
import { tell } from "./output.js";

/** JSON Lines: a header with all that an auditor needs beside the records, then the records that it covers. */
export async function* bundleLines(
  ledger: Ledger,
  agent: string,
  written: { records: number },
  withText: boolean,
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
    ...(withText && { texts: true }),
  });
  const texts = new SideStore(agentFolder(resolveHome(), agent));
  try {
    for await (const { record, json } of ledger.read({ limit: size })) {
      const entry = withText ? gateEntryOf(record) : undefined;
      // The records of a held call name the same text.
      const isFirst = entry?.kind === "outcome" || entry?.call === record.id;
      const kept = isFirst && entry?.text ? await texts.find(entry.text) : undefined;
      if (kept?.text) yield JSON.stringify({ format: BUNDLED_TEXT, ...kept });
      written.records++;
      yield json;
    }
  } finally {
    texts.close();
  }
}

async function policiesOf(ledger: Ledger): Promise<Record<string, string>> {
  const hashes = new Set<string>();
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow" }))
    hashes.add(entryOf(record)?.policy ?? "");
  for await (const { record } of ledger.read({ domain: OPERATOR_DOMAIN }))
    hashes.add(fieldsOf<{ policy?: string }>(record, OPERATOR_DOMAIN)?.policy ?? "");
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
