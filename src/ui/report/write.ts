import { errorMessage, LoricaError } from "../../base/errors.js";
import { count, grouped } from "../../base/words.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { proveRange, signReportHeader } from "../../ledger/verify/excerpt.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { readEnvelope } from "../../record/envelope.js";
import { type Checkpoint, parseCheckpoint } from "../../record/proof/checkpoint.js";
import {
  REPORT,
  REPORT_RECORDS_MAX,
  type ReportHeader,
  type Selection,
} from "../../record/proof/report-header.js";
import type { OpenAgent } from "../../warden/operator/open-agent.js";
import { dataLine, ownPageStart, PAGE_END, REPORT_BYTES_MAX } from "./page.js";
import { periodOf, rangeOf } from "./range.js";

const HELD_CHECKPOINTS_MAX = 50;
const LINES_PER_PIECE = 100;

interface Request {
  readonly selection: Selection;
  readonly withText: boolean;
  /** Checkpoints that the reader holds. */
  readonly checkpoints: readonly Checkpoint[];
  onNote(note: string): void;
}

/** The records are copied as they are stored, and not verified. The chain must have some. */
export async function makeReport(
  agent: OpenAgent,
  { selection, withText, checkpoints, onNote }: Request,
): Promise<{ header: ReportHeader; pieces: AsyncIterable<string> }> {
  if (checkpoints.length > HELD_CHECKPOINTS_MAX)
    throw new LoricaError("USAGE", `a report takes at most ${HELD_CHECKPOINTS_MAX} checkpoints`);
  const chain = { home: agent.home, agent: agent.name };
  // First, so that what a live run adds meanwhile cannot move the edges.
  const newest = parseCheckpoint(await agent.ledger.checkpoint());
  const range = await rangeOf(agent.ledger, selection, newest.size);
  if (range.to - range.from > REPORT_RECORDS_MAX) throw tooLarge(count(range.to - range.from, "record"));

  if (!("run" in selection) && !(await agent.ledger.newest(periodOf(selection))))
    onNote("no record falls in that period; the report shows that by those around it");

  const { lines, bytes, policies, texts } = await gather(agent, range, withText);
  const start = ownPageStart();
  const header: ReportHeader = {
    agent: agent.name,
    madeMs: Date.now(),
    selection,
    page: PRIMITIVES.sha3(start),
    ...(await proveRange(chain, range, newest, checkpoints)),
    policies: policyTexts(agent.home, policies, onNote),
    texts,
  };
  const headerLine = dataLine(JSON.stringify({ ...REPORT, ...header }));
  const signatures = await signReportHeader(chain, header.keys.length - 1, headerLine);
  const opening = `${start}${headerLine}\n${JSON.stringify(signatures)}\n`;
  requireRoom(bytes + Buffer.byteLength(opening + PAGE_END));

  async function* pieces(): AsyncIterable<string> {
    yield opening;
    for (let at = 0; at < lines.length; at += LINES_PER_PIECE)
      yield `${lines.slice(at, at + LINES_PER_PIECE).join("\n")}\n`;
    yield PAGE_END;
  }
  return { header, pieces: pieces() };
}

async function gather(
  agent: OpenAgent,
  { from, to }: { from: number; to: number },
  withText: boolean,
): Promise<{ lines: string[]; bytes: number; policies: Set<string>; texts: ReportHeader["texts"] }> {
  const lines: string[] = [];
  const policies = new Set<string>();
  const texts: Record<string, { salt: string; text: string }> = {};
  let [bytes, textBytes] = [0, 0];
  for await (const { record, json } of agent.ledger.read({ afterSequence: from - 1, limit: to - from })) {
    const line = dataLine(json);
    lines.push(line);
    bytes += Buffer.byteLength(line) + 1;
    const { policy, textHash: text } = readEnvelope(record);
    if (policy) policies.add(policy);
    const kept = withText && text && !texts[text] ? await agent.texts.find(text) : undefined;
    if (text && kept?.text) {
      texts[text] = { salt: kept.salt, text: kept.text };
      textBytes += kept.text.length;
    }
    requireRoom(bytes + textBytes);
  }
  return { lines, bytes, policies, texts };
}

function policyTexts(home: string, hashes: Set<string>, onNote: Request["onNote"]): Record<string, string> {
  const policies: Record<string, string> = {};
  for (const hash of hashes) {
    try {
      policies[hash] = readKeptPolicy(home, hash).text;
    } catch (error) {
      onNote(`the report lacks policy ${hash}: ${errorMessage(error)}`);
    }
  }
  return policies;
}

function requireRoom(bytes: number): void {
  if (bytes > REPORT_BYTES_MAX) throw tooLarge("more");
}

function tooLarge(found: string): LoricaError {
  return new LoricaError(
    "REPORT_TOO_LARGE",
    `a report holds at most ${grouped(REPORT_RECORDS_MAX)} records and ${REPORT_BYTES_MAX >> 20} MiB, and this would have ${found}`,
    "choose less with --run, --since and --until; `lorica export --bundle` has no limit",
  );
}
