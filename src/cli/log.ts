import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { knownAgents, resolveAgent, resolveHome } from "../home.js";
import { type Ledger, openLedger } from "../ledger/index.js";
import { entryOf, isRunning, RUN_DOMAIN } from "../warden/index.js";
import { print, printableJson, tell } from "./output.js";
import { some } from "./phrases.js";
import { type Selection, Story } from "./story.js";
import { localClock, localDay, parseMoment } from "./times.js";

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
}

export async function log(options: Options): Promise<void> {
  const selection: Selection = {
    refusals: options.refusals ?? false,
    verbose: options.verbose ?? false,
    since: options.since === undefined ? Number.NEGATIVE_INFINITY : parseMoment("--since", options.since),
    until: options.until === undefined ? Number.POSITIVE_INFINITY : parseMoment("--until", options.until),
  };
  const home = resolveHome();
  const agent = resolveAgent(options.agent);
  const ledger = await openLedger({ home, agent });
  try {
    const session = options.run === undefined ? undefined : await findRun(ledger, options.run);
    const teller = new Teller(ledger, home, selection);
    let last = -1;
    for (let following = false; ; following = true) {
      // Asked before reading: a run that ends in between must not seem cut short.
      const over = session !== undefined && !isRunning(home, session);
      const dead = teller.unfinishedAndDead();
      for await (const { record, json } of ledger.read({ session, afterSequence: last })) {
        last = record.sequence;
        if (!options.json) await teller.tell(record, following);
        else if (isSelected(record, selection)) process.stdout.write(`${printableJson(json)}\n`);
        if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
      }
      teller.pause(dead);
      if (!options.follow || over) break;
      await sleep(FOLLOW_EVERY_MS);
    }
    if (last < 0) {
      const others = knownAgents(home).filter((name) => name !== agent);
      const next =
        others.length > 0 ? `--agent names another: ${some(others)}` : "`lorica run -- COMMAND` makes some";
      tell(`lorica: agent ${agent} has no records; ${next}`);
    }
  } finally {
    await ledger.close();
  }
}

function isSelected(record: SealedCapsule, { refusals, since, until }: Selection): boolean {
  const time = Date.parse(record.trigger.timestamp);
  return time >= since && time <= until && (!refusals || record.outcome.status === "blocked");
}

async function findRun(ledger: Ledger, wanted: string): Promise<string> {
  const matches: string[] = [];
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    if (wanted === "last") return record.id;
    if (record.id.startsWith(wanted.toLowerCase())) matches.push(record.id);
  }
  const [only, ...others] = matches;
  if (others.length > 0)
    throw new LoricaError(
      "RUN_AMBIGUOUS",
      `"${wanted}" could mean several runs`,
      `which one? ${some(matches)}`,
    );
  if (only) return only;
  throw new LoricaError(
    "RUN_UNKNOWN",
    `this agent has no run "${wanted}"`,
    "`lorica log` lists its runs; --agent names another agent",
  );
}

/** Tells past runs one after another, even if they overlapped, and new records as they come. */
class Teller {
  readonly #unfinished = new Map<string, Story>();
  /** For each run, the last record told. */
  readonly #toldUpTo = new Map<string, number>();
  #current: Story | undefined;

  constructor(
    private readonly ledger: Ledger,
    private readonly home: string,
    private readonly selection: Selection,
  ) {}

  async tell(record: SealedCapsule, following: boolean): Promise<void> {
    const run = record.context.session_id ?? "";
    if (record.sequence <= (this.#toldUpTo.get(run) ?? -1)) return;
    if (entryOf(record)?.kind === "open") {
      this.#unfinished.set(run, new Story(record, this.selection));
      if (!following) return this.#tellWhole(run);
    }
    this.#tellOne(run, record);
  }

  unfinishedAndDead(): string[] {
    return [...this.#unfinished.keys()].filter((run) => !isRunning(this.home, run));
  }

  pause(dead: readonly string[]): void {
    this.#current?.pause();
    for (const run of dead) this.#tellOpenEnd(run, false);
  }

  async #tellWhole(run: string): Promise<void> {
    const running = isRunning(this.home, run);
    for await (const { record } of this.ledger.read({ session: run })) {
      this.#toldUpTo.set(run, record.sequence);
      this.#tellOne(run, record);
    }
    this.#tellOpenEnd(run, running);
  }

  #tellOpenEnd(run: string, running: boolean): void {
    this.#unfinished.get(run)?.tellOpenEnd(running);
    if (!running) this.#unfinished.delete(run);
  }

  #tellOne(run: string, record: SealedCapsule): void {
    const story = this.#unfinished.get(run);
    if (story !== this.#current) this.#current?.interrupt();
    this.#current = story;
    story?.tell(record);
    if (story?.closed) this.#unfinished.delete(run);
    if (!story && isSelected(record, this.selection)) print(describe(record));
  }
}

/** A record that belongs to no run, such as one that a program added through the library. */
function describe({ type, trigger, context, outcome }: SealedCapsule): string {
  const time = Date.parse(trigger.timestamp);
  const { source = "claim", confined = false } = (context.environment.lorica ?? {}) as {
    source?: string;
    confined?: boolean;
  };
  const text = [trigger.request, outcome.summary].filter(Boolean).join(": ");
  return `${localDay(time)} ${localClock(time)}  ${type} ${text} (${outcome.status}; ${source}, ${confined ? "confined" : "unconfined"})`;
}
