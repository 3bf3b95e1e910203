import { count, formatThousands } from "../../base/display.js";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { proveRange, signReportHeader } from "../../ledger/verify/range-proof.js";
import { readStoredPolicy } from "../../policy/constitution/store.js";
import { readEnvelope } from "../../record/envelope.js";
import { type Checkpoint, parseCheckpoint } from "../../record/proof/checkpoint.js";
import {
  REPORT_FORMAT,
  REPORT_RECORDS_MAX,
  type ReportHeader,
  type ReportSelection,
} from "../../record/proof/report-header.js";
import type { OpenAgent } from "../../warden/operator/open-agent.js";
import { escapeDataLine, ownPageStart, PAGE_END, REPORT_BYTES_MAX } from "./page.js";
import { findReportRange, periodQuery } from "./range.js";

const HELD_CHECKPOINTS_MAX = 50;
const LINES_PER_PIECE = 100;

interface ReportRequest {
  readonly selection: ReportSelection;
  /** Whether to include free text from the side store, such as arguments and results. */
  readonly withText: boolean;
  /**
   * Checkpoints that the recipient already has. The report includes proofs that it is consistent with them.
   */
  readonly checkpoints: readonly Checkpoint[];
  onNote(note: string): void;
}

/**
 * Builds a signed HTML report, and returns its text in pieces. Records are copied as they are stored, without
 * being verified. The chain must not be empty.
 */
export async function makeReport(
  agent: OpenAgent,
  { selection, withText, checkpoints, onNote }: ReportRequest,
): Promise<{ header: ReportHeader; pieces: AsyncIterable<string> }> {
  if (checkpoints.length > HELD_CHECKPOINTS_MAX)
    throw new LoricaError("USAGE", `a report takes at most ${HELD_CHECKPOINTS_MAX} checkpoints`);
  const chain = { home: agent.home, agent: agent.name };
  // Take the checkpoint first, so that records which a live run adds in the meantime cannot change the range.
  const newest = parseCheckpoint(await agent.ledger.checkpoint());
  const range = await findReportRange(agent.ledger, selection, newest.size);
  if (range.to - range.from > REPORT_RECORDS_MAX) throw tooLargeError(count(range.to - range.from, "record"));

  if (!("run" in selection) && !(await agent.ledger.newest(periodQuery(selection))))
    onNote("no record falls in that period; the report includes the records around it to show that");

  const { lines, bytes, policies, texts } = await readRange(agent, range, withText);
  const start = ownPageStart();
  const header: ReportHeader = {
    agent: agent.name,
    madeMs: Date.now(),
    selection,
    page: NODE_PRIMITIVES.sha3(start),
    ...(await proveRange(chain, range, newest, checkpoints)),
    policies: readPolicyTexts(agent.home, policies, onNote),
    texts,
  };
  const headerLine = escapeDataLine(JSON.stringify({ ...REPORT_FORMAT, ...header }));
  const signatures = await signReportHeader(chain, header.keys.length - 1, headerLine);
  const opening = `${start}${headerLine}\n${JSON.stringify(signatures)}\n`;
  requireWithinSizeLimit(bytes + Buffer.byteLength(opening + PAGE_END));

  async function* pieces(): AsyncIterable<string> {
    yield opening;
    for (let at = 0; at < lines.length; at += LINES_PER_PIECE)
      yield `${lines.slice(at, at + LINES_PER_PIECE).join("\n")}\n`;
    yield PAGE_END;
  }
  return { header, pieces: pieces() };
}

/**
 * Reads the records in a range, with the hashes of the policies that they name and, optionally, their free
 * text.
 */
async function readRange(
  agent: OpenAgent,
  { from, to }: { from: number; to: number },
  withText: boolean,
): Promise<{ lines: string[]; bytes: number; policies: Set<string>; texts: ReportHeader["texts"] }> {
  const lines: string[] = [];
  const policies = new Set<string>();
  const texts: Record<string, { salt: string; text: string }> = {};
  let [bytes, textBytes] = [0, 0];
  for await (const { record, json } of agent.ledger.read({ afterSequence: from - 1, limit: to - from })) {
    const line = escapeDataLine(json);
    lines.push(line);
    bytes += Buffer.byteLength(line) + 1;
    const { policy, textHash: text } = readEnvelope(record);
    if (policy) policies.add(policy);
    const kept = withText && text && !texts[text] ? await agent.texts.find(text) : undefined;
    if (text && kept?.text) {
      texts[text] = { salt: kept.salt, text: kept.text };
      textBytes += kept.text.length;
    }
    requireWithinSizeLimit(bytes + textBytes);
  }
  return { lines, bytes, policies, texts };
}

function readPolicyTexts(
  home: string,
  hashes: Set<string>,
  onNote: ReportRequest["onNote"],
): Record<string, string> {
  const policies: Record<string, string> = {};
  for (const hash of hashes) {
    try {
      policies[hash] = readStoredPolicy(home, hash).text;
    } catch (error) {
      onNote(`the report lacks policy ${hash}: ${errorMessage(error)}`);
    }
  }
  return policies;
}

function requireWithinSizeLimit(bytes: number): void {
  if (bytes > REPORT_BYTES_MAX) throw tooLargeError("more");
}

function tooLargeError(found: string): LoricaError {
  return new LoricaError(
    "REPORT_TOO_LARGE",
    `a report holds at most ${formatThousands(REPORT_RECORDS_MAX)} records and ${REPORT_BYTES_MAX >> 20} MiB, and this would have ${found}`,
    "select fewer records with --run, --since and --until; `lorica export --bundle` has no limit",
  );
}
