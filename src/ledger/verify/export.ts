// Writes the two files that `verify.ts` reads back: a plain chain and a bundle.
import { agentFolder, resolveHome } from "../../base/home.js";
import { VERDICTS } from "../../record/calls.js";
import { decode, isKind } from "../../record/decode.js";
import { OPERATOR_DOMAIN, RUN_DOMAIN, readEnvelope } from "../../record/envelope.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { checkpointsForExport } from "../anchors/anchoring.js";
import type { Ledger } from "../ledger.js";
import { SideStore } from "../side-store.js";
import { BUNDLE, BUNDLED_TEXT, DOCUMENT_VERSION } from "./formats.js";

/** Everything that an auditor needs besides the records. */
interface BundleHeader {
  readonly agent: string;
  readonly origin: string | null;
  readonly checkpoints: readonly { readonly note: string; readonly anchors: readonly unknown[] }[];
  /** The text of each policy, by its hash. */
  readonly policies: Readonly<Record<string, string>>;
}

interface BundleOptions {
  readonly agent: string;
  /** Also include the side store's text: command lines, arguments, results and prompts. */
  readonly withText: boolean;
  /** Returns a policy's text, or undefined to leave that policy out. */
  readPolicy(hash: string): string | undefined;
  /** Called once for each record that is written. */
  onRecord(): void;
}

/** Yields the chain as a JSON array with one record on each line. */
export async function* chainArrayLines(ledger: Ledger, onRecord: () => void): AsyncIterable<string> {
  let previous: string | undefined;
  for await (const { json } of ledger.read()) {
    onRecord();
    yield previous === undefined ? "[" : `${previous},`;
    previous = json;
  }
  yield* [previous ?? "[", "]"];
}

/** The first line of a bundle. */
export function bundleHeaderLine(
  { agent, origin, checkpoints, policies }: BundleHeader,
  withText = false,
): string {
  const header = { format: BUNDLE, version: DOCUMENT_VERSION, agent, origin, checkpoints, policies };
  return JSON.stringify({ ...header, ...(withText && { texts: true }) });
}

/**
 * Yields a bundle as JSON Lines: the header, then every record that its newest checkpoint covers. A text from
 * the side store goes on the line just before the record that holds its hash.
 */
export async function* bundleLines(
  ledger: Ledger,
  { agent, withText, readPolicy, onRecord }: BundleOptions,
): AsyncIterable<string> {
  const checkpoints = await checkpointsForExport({ agent });
  const { origin, size } = parseCheckpoint(checkpoints.at(-1)?.note ?? "");
  const policies: Record<string, string> = {};
  for (const hash of await findPolicyHashes(ledger)) {
    const text = readPolicy(hash);
    if (text !== undefined) policies[hash] = text;
  }
  yield bundleHeaderLine({ agent, origin, checkpoints, policies }, withText);

  const texts = new SideStore(agentFolder(resolveHome(), agent));
  try {
    for await (const { record, json } of ledger.read({ limit: size })) {
      const event = withText ? decode(record) : undefined;
      // All the verdicts on a held call refer to the same text, so it is written only before the first.
      const isRepeat = event && isKind(event, VERDICTS) && event.call !== record.id;
      const kept = event && !isRepeat ? await texts.findFor(record) : undefined;
      if (kept?.text) yield JSON.stringify({ format: BUNDLED_TEXT, ...kept });
      onRecord();
      yield json;
    }
  } finally {
    texts.close();
  }
}

/** The hashes of the policies that runs and operator actions refer to. */
async function findPolicyHashes(ledger: Ledger): Promise<Set<string>> {
  const hashes = new Set<string>();
  for (const query of [{ domain: RUN_DOMAIN, type: "workflow" }, { domain: OPERATOR_DOMAIN }] as const)
    for await (const { record } of ledger.read(query)) hashes.add(readEnvelope(record).policy ?? "");
  hashes.delete("");
  return hashes;
}
