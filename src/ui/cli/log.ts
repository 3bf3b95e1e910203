import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { printableJson } from "../../base/words.js";
import type { KeptText } from "../../ledger/side-store.js";
import { withDefaults } from "../../record/capsule/defaults.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Decoded, decode, reveal } from "../../record/decode.js";
import { describe } from "../../record/describe/describe.js";
import { passesFilter } from "../../record/filter.js";
import { isRunning } from "../../sandbox/workspace/run-marks.js";
import { findRun, type OpenAgent, otherAgentsHint } from "../../warden/operator/open-agent.js";
import { print, tell } from "./output.js";
import { goesToFile } from "./progress.js";
import { type LogSelection, Story } from "./story.js";
import { localClock, localDay, parseMoment } from "./times.js";
import { withAgentAndProgress } from "./unknown-agent.js";

const FOLLOW_EVERY_MS = 200;

interface Options {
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

export async function log(options: Options): Promise<void> {
  const selection: LogSelection = {
    refusals: options.refusals ?? false,
    verbose: options.verbose ?? false,
    since: options.since === undefined ? Number.NEGATIVE_INFINITY : parseMoment("--since", options.since),
    until: options.until === undefined ? Number.POSITIVE_INFINITY : parseMoment("--until", options.until),
  };
  // A story may pass over many records in silence.
  const isStory = process.stdout.isTTY && !options.json && !options.format;
  const wantsProgress = !options.follow && (isStory || goesToFile());
  await withAgentAndProgress(options.agent, wantsProgress, async (agent) => {
    const { home, ledger } = agent;
    const session = options.run === undefined ? undefined : (await findRun(agent, options.run)).run;
    const teller = new Teller(agent, selection);
    const write =
      options.format &&
      (await import("./log-formats/writer.js")).startWriting(options.format, agent.name, selection);
    let last = -1;
    for (let following = false; ; following = true) {
      // Asked before reading: a run that ends in between must not seem cut short.
      const over = session !== undefined && !isRunning(home, session);
      const dead = teller.unfinishedAndDead();
      for await (const { record, json } of ledger.read({ session, afterSequence: last })) {
        last = record.sequence;
        if (write) write(await reveal(record, agent.texts));
        else if (!options.json) await teller.tell(record, following);
        else if (isSelected(decode(record), selection)) process.stdout.write(`${printableJson(json)}\n`);
        if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
      }
      teller.pause(dead);
      if (!options.follow || over) break;
      await sleep(FOLLOW_EVERY_MS);
    }
    if (last < 0) tell(`lorica: agent ${agent.name} has no records; ${otherAgentsHint(agent)}`);
    else if (!teller.hasSpoken && !options.json && !options.format)
      tell(`lorica: ${selection.refusals ? "no refusal" : "no record"} fits that`);
  });
}

function isSelected({ record, timeMs }: Decoded, selection: LogSelection): boolean {
  return passesFilter(timeMs, record.outcome.status, selection);
}

/** A record's event, and what the side store holds of its text. */
interface Read {
  readonly event: Decoded;
  readonly kept: KeptText | undefined;
}

/** Tells past runs one after another, even if they overlapped, and new records as they come. */
class Teller {
  hasSpoken = false;
  readonly #unfinished = new Map<string, Story>();
  /** For each run, the last record told. */
  readonly #toldUpTo = new Map<string, number>();
  #current: Story | undefined;

  constructor(
    private readonly agent: OpenAgent,
    private readonly selection: LogSelection,
  ) {}

  async tell(record: SealedCapsule, following: boolean): Promise<void> {
    const run = withDefaults(record).context.session_id ?? "";
    if (record.sequence <= (this.#toldUpTo.get(run) ?? -1)) return;
    const read = await this.#read(record);
    if (read.event.kind === "run/open") {
      this.#unfinished.set(run, new Story(read.event, this.selection, this.#say));
      if (!following) return this.#tellWhole(run);
    }
    this.#tellOne(run, read);
  }

  unfinishedAndDead(): string[] {
    return [...this.#unfinished.keys()].filter((run) => !isRunning(this.agent.home, run));
  }

  pause(dead: readonly string[]): void {
    this.#current?.pause();
    for (const run of dead) this.#tellOpenEnd(run, false);
  }

  readonly #say = (...lines: string[]): void => {
    this.hasSpoken = true;
    print(...lines);
  };

  async #tellWhole(run: string): Promise<void> {
    const running = isRunning(this.agent.home, run);
    for await (const { record } of this.agent.ledger.read({ session: run })) {
      this.#toldUpTo.set(run, record.sequence);
      this.#tellOne(run, await this.#read(record));
    }
    this.#tellOpenEnd(run, running);
  }

  #tellOpenEnd(run: string, running: boolean): void {
    this.#unfinished.get(run)?.tellOpenEnd(running);
    if (!running) this.#unfinished.delete(run);
  }

  async #read(record: SealedCapsule): Promise<Read> {
    const kept = await this.agent.texts.findFor(record);
    return { event: decode(record, kept?.text), kept };
  }

  #tellOne(run: string, { event, kept }: Read): void {
    const story = this.#unfinished.get(run);
    if (story !== this.#current) this.#current?.interrupt();
    this.#current = story;
    story?.tell(event, kept);
    if (story?.closed) this.#unfinished.delete(run);
    if (!story && isSelected(event, this.selection)) this.#say(standaloneLine(event));
  }
}

/** For a record outside the story of a run, such as one that a program added through the library. */
export function standaloneLine(event: Decoded): string {
  const { record, timeMs, source, confined } = event;
  const when = `${localDay(timeMs)} ${localClock(timeMs)}`;
  const { verb, text } = describe(event);
  if (event.act) return `${when}  operator ${text}`;
  return `${when}  ${verb} ${text} (${record.outcome.status}; ${source}, ${confined ? "confined" : "unconfined"})`;
}
