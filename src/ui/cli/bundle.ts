import { errorMessage } from "../../base/errors.js";
import { agentFolder, resolveHome } from "../../base/home.js";
import { checkpointsToHandOver } from "../../ledger/anchors/anchoring.js";
import type { Ledger } from "../../ledger/ledger.js";
import { SideStore } from "../../ledger/side-store.js";
import { BUNDLE, BUNDLED_TEXT, DOCUMENT_VERSION } from "../../ledger/verify/formats.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { VERDICTS } from "../../record/calls.js";
import { decode, isKind } from "../../record/decode.js";
import { OPERATOR_DOMAIN, RUN_DOMAIN, readEnvelope } from "../../record/envelope.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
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
      const event = withText ? decode(record) : undefined;
      // The records of a held call name the same text, which stands before the first.
      const isRepeat = event && isKind(event, VERDICTS) && event.call !== record.id;
      const kept = event && !isRepeat ? await texts.findFor(record) : undefined;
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
  for (const query of [{ domain: RUN_DOMAIN, type: "workflow" }, { domain: OPERATOR_DOMAIN }] as const)
    for await (const { record } of ledger.read(query)) hashes.add(readEnvelope(record).policy ?? "");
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
