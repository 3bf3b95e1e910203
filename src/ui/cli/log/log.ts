import { once } from "node:events";
import { SYSTEM_CLOCK } from "../../../base/clock.js";
import { printableJson } from "../../../base/display.js";
import { LedgerFollower } from "../../../ledger/follower.js";
import type { KeptText } from "../../../ledger/side-store.js";
import { withDefaults } from "../../../record/capsule/defaults.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { type Decoded, decode, decodeWithText } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { passesFilter } from "../../../record/filter.js";
import { isRunning } from "../../../sandbox/workspace/run-markers.js";
import { findRun, type OpenAgent, otherAgentsHint } from "../../../warden/operator/open-agent.js";
import { withAgentAndProgress } from "../arguments/agent.js";
import { localClock, localDay, parseTimeFlag } from "../arguments/times.js";
import { print, printNote } from "../terminal/output.js";
import { goesToFile } from "../terminal/progress.js";
import { type LogSelection, RunTimeline } from "./timeline.js";

interface LogFlags {
  readonly agent?: string;
  readonly run?: string;
  readonly refusals?: boolean;
  readonly since?: string;
  readonly until?: string;
  readonly follow?: boolean;
  readonly verbose?: boolean;
  readonly json?: boolean;
  readonly format?: "csv" | "ocsf";
}

export async function log(flags: LogFlags): Promise<void> {
  const selection: LogSelection = {
    refusals: flags.refusals ?? false,
    verbose: flags.verbose ?? false,
    since: flags.since === undefined ? Number.NEGATIVE_INFINITY : parseTimeFlag("--since", flags.since),
    until: flags.until === undefined ? Number.POSITIVE_INFINITY : parseTimeFlag("--until", flags.until),
  };
  // The readable log can skip many records without printing anything, so it needs a progress bar too.
  const isTimeline = process.stdout.isTTY && !flags.json && !flags.format;
  const wantsProgress = !flags.follow && (isTimeline || goesToFile());
  await withAgentAndProgress(flags.agent, wantsProgress, async (agent) => {
    const { home, ledger } = agent;
    const session = flags.run === undefined ? undefined : (await findRun(agent, flags.run)).run;
    const printer = new LogPrinter(agent, selection);
    const write =
      flags.format &&
      (await import("./print-actions.js")).createActionPrinter(flags.format, agent.name, selection);
    let last = -1;
    let following = false;
    await new LedgerFollower(ledger, SYSTEM_CLOCK).until(async () => {
      // Check this before reading, so that a run that ends during the read is not reported as cut short.
      const over = session !== undefined && !isRunning(home, session);
      const dead = printer.findDeadRuns();
      for await (const { record, json } of ledger.read({ session, afterSequence: last })) {
        last = record.sequence;
        if (write) write(await decodeWithText(record, agent.texts));
        else if (!flags.json) await printer.add(record, following);
        else if (isSelected(decode(record), selection)) process.stdout.write(`${printableJson(json)}\n`);
        if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
      }
      printer.flush(dead);
      following = true;
      return !flags.follow || over ? true : undefined;
    });
    if (last < 0) printNote(`lorica: agent ${agent.name} has no records; ${otherAgentsHint(agent)}`);
    else if (!printer.hasPrinted && !flags.json && !flags.format)
      printNote(`lorica: ${selection.refusals ? "no refusal" : "no record"} matches`);
  });
}

function isSelected({ record, timeMs }: Decoded, selection: LogSelection): boolean {
  return passesFilter(timeMs, record.outcome.status, selection);
}

/** A decoded record, and its text from the side store. */
interface RecordWithText {
  readonly event: Decoded;
  readonly kept: KeptText | undefined;
}

/**
 * Prints the readable log. Past runs are printed one after another, even if they overlapped. With `--follow`,
 * new records are printed as they arrive.
 */
class LogPrinter {
  hasPrinted = false;
  readonly #unfinished = new Map<string, RunTimeline>();
  /** For each run, the sequence number of the last record that was printed. */
  readonly #printedUpTo = new Map<string, number>();
  #current: RunTimeline | undefined;

  constructor(
    private readonly agent: OpenAgent,
    private readonly selection: LogSelection,
  ) {}

  async add(record: SealedCapsule, following: boolean): Promise<void> {
    const run = withDefaults(record).context.session_id ?? "";
    if (record.sequence <= (this.#printedUpTo.get(run) ?? -1)) return;
    const read = await this.#read(record);
    if (read.event.kind === "run/open") {
      this.#unfinished.set(run, new RunTimeline(read.event, this.selection, this.#write));
      if (!following) return this.#printWholeRun(run);
    }
    this.#printRecord(run, read);
  }

  /** The runs that have no closing record yet, and whose warden is gone. */
  findDeadRuns(): string[] {
    return [...this.#unfinished.keys()].filter((run) => !isRunning(this.agent.home, run));
  }

  /** Prints what is buffered, and reports the `dead` runs that are still unclosed. */
  flush(dead: readonly string[]): void {
    this.#current?.flush();
    for (const run of dead) this.#printUnclosedEnd(run, false);
  }

  readonly #write = (...lines: string[]): void => {
    this.hasPrinted = true;
    print(...lines);
  };

  async #printWholeRun(run: string): Promise<void> {
    const running = isRunning(this.agent.home, run);
    for await (const { record } of this.agent.ledger.read({ session: run })) {
      this.#printedUpTo.set(run, record.sequence);
      this.#printRecord(run, await this.#read(record));
    }
    this.#printUnclosedEnd(run, running);
  }

  #printUnclosedEnd(run: string, running: boolean): void {
    this.#unfinished.get(run)?.printUnclosedEnd(running);
    if (!running) this.#unfinished.delete(run);
  }

  async #read(record: SealedCapsule): Promise<RecordWithText> {
    const kept = await this.agent.texts.findFor(record);
    return { event: decode(record, kept?.text), kept };
  }

  #printRecord(run: string, { event, kept }: RecordWithText): void {
    const timeline = this.#unfinished.get(run);
    if (timeline !== this.#current) this.#current?.interrupt();
    this.#current = timeline;
    timeline?.add(event, kept);
    if (timeline?.closed) this.#unfinished.delete(run);
    if (!timeline && isSelected(event, this.selection)) this.#write(standaloneLine(event));
  }
}

/** Formats a record that belongs to no run, such as one that a program added through the library. */
export function standaloneLine(event: Decoded): string {
  const { record, timeMs, source, confined } = event;
  const when = `${localDay(timeMs)} ${localClock(timeMs)}`;
  const { verb, text } = describe(event);
  if (event.act) return `${when}  operator ${text}`;
  return `${when}  ${verb} ${text} (${record.outcome.status}; ${source}, ${confined ? "confined" : "unconfined"})`;
}
