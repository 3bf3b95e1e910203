import { basename } from "node:path";
import { isWithin } from "../../base/paths.js";
import { hostAndPort } from "../../base/urls.js";
import { count } from "../../base/words.js";
import type { KeptText } from "../../ledger/side-store.js";
import type { RunEvent } from "../../record/activity.js";
import type { Decoded, DecodedAs } from "../../record/decode.js";
import { type Governance, governanceOf } from "../../record/describe/grants.js";
import {
  attempt,
  commandLine,
  ending,
  failedAttempt,
  losses,
  quarantined,
  refusal,
  shortId,
  shortPath,
  some,
  whyStopped,
} from "../../record/describe/phrases.js";
import { isInRange, type LogFilter } from "../../record/filter.js";
import { SCRATCH_FOLDERS } from "../../sandbox/boundary/system.js";
import { OWN_FOLDER } from "../../sandbox/boundary/view.js";
import type { Change } from "../../sandbox/workspace/changes.js";
import { isGitInternal } from "../../warden/recorder.js";
import { type Line, linesOf, remedyLineOf } from "./call-lines.js";
import { localClock, localDay } from "./times.js";

const REPEATS_SHOWN = 20;
/** Events are sealed in batches, up to this much later than a call that came after them. */
const BATCH_LAG_MS = 1000;
const LINE_CHARACTERS_MAX = 200;
const ERASED = " (arguments erased)";
const INTERPRETER = /^(?:bash|dash|node|python[\d.]*|perl|ruby)$/;
const TOOLCHAIN_PLUMBING = /\/(?:libexec|git-core|lib\/gcc|pkg\/tool)\//;
const LIBRARY = /\/(?:\.git|node_modules|site-packages|__pycache__)(?:\/|$)/;
const NOTABLE_VERBS = { decoy: "DECOY", stall: "stalled", traffic: "traffic" } as const;
const FILE_VERBS = {
  read: "read",
  write: "wrote",
  mkdir: "created",
  move: "moved",
  remove: "removed",
} as const;

export interface LogSelection extends LogFilter {
  readonly verbose: boolean;
}

/** Many like things under one verb: the first few by name, the rest as a number. */
interface Group {
  readonly time: number;
  readonly verb: string;
  readonly names: Map<string, number>;
  /** What the names are, if they are not worth listing. */
  readonly noun?: string;
  /** How many are named. */
  readonly namesMax?: number;
  /** For what really changed, how it did. */
  readonly how?: Change["how"];
}

/** Tells one run from its records, in order, folding what repeats. */
export class Story {
  closed = false;
  readonly #began: number;
  readonly #workspace: string;
  readonly #governance: Governance;
  readonly #granted: readonly string[];
  readonly #writable: readonly string[];
  readonly #readable: readonly string[];
  /** The run of a known agent, whose tool calls tell more than its housekeeping. */
  readonly #isHosts: boolean;
  readonly #groups = new Map<string, Group>();
  #batch = { timestamp: "", events: [] as RunEvent[] };
  readonly #early: { time: number; lines: readonly Line[] }[] = [];
  readonly #remediesTold = new Set<string>();
  #previousProgram = { path: "", pid: 0, repeats: 0 };
  #headed = false;

  constructor(
    private readonly opening: DecodedAs<"run/open">,
    private readonly selection: LogSelection,
    private readonly say: (...lines: string[]) => void,
  ) {
    this.#began = opening.timeMs;
    this.#workspace = opening.workspace;
    this.#governance = governanceOf(opening);
    this.#isHosts = opening.host !== undefined;
    this.#granted = opening.writable;
    this.#readable = [...this.#granted, ...(opening.readable ?? [])];
    this.#writable = [...this.#granted, ...SCRATCH_FOLDERS, OWN_FOLDER];
  }

  /** `kept` is what the side store holds of the text that the record names. */
  tell(event: Decoded, kept: KeptText | undefined): void {
    const { record, timeMs: time } = event;
    const { timestamp } = record.trigger;
    // The parts of one batch share a timestamp, and their events interleave.
    if (event.kind !== "run/activity" || timestamp !== this.#batch.timestamp) this.#tellBatch();
    if (event.kind === "run/activity") {
      this.#batch = { timestamp, events: [...this.#batch.events, ...event.events] };
      return;
    }
    if (event.kind === "run/close") this.closed = true;
    if (!isInRange(time, this.selection)) return;
    // Also among refusals, since some of those may be what was lost.
    for (const text of event.kind === "run/close" ? losses(event) : []) {
      this.pause();
      this.#line(time, "LOST", text);
    }
    if (this.selection.refusals && record.outcome.status !== "blocked") return;
    if (event.kind === "run/changes") {
      this.#tellEarly(Number.POSITIVE_INFINITY);
      for (const change of event.changes) this.#tellChange(change, time);
      return;
    }
    const lines = linesOf(event, kept, this.selection.verbose);
    if (lines) {
      this.#tellEarly(time - BATCH_LAG_MS);
      if (lines.length > 0) this.#early.push({ time, lines: [...lines, ...this.#newRemedyFor(event)] });
      return;
    }
    this.pause();
    if (event.kind === "run/open") this.#head();
    else if (event.kind === "run/close")
      this.#line(time, "ended", ending(event, record.execution.duration_ms, this.#governance));
    else if (event.kind !== "run/quarantine") this.#line(time, record.type, record.outcome.summary);
    else
      for (const item of event.quarantined)
        this.#line(time, "QUARANTINED", quarantined(item, this.#workspace));
  }

  /** Says all that is still held back. */
  pause(): void {
    this.#tellBatch();
    this.#tellEarly(Number.POSITIVE_INFINITY);
    this.#tellGroups();
  }

  /** Another run's lines come between, so this one's next line needs its heading again. */
  interrupt(): void {
    this.pause();
    this.#headed = false;
  }

  /** For a run that has no closing record. */
  tellOpenEnd(running: boolean): void {
    this.pause();
    if (!this.#headed) return;
    if (this.#isHosts && !this.opening.sandbox) this.say("  its host has told of no end");
    else
      this.say(
        running
          ? "  still running"
          : "  CUT SHORT: the run has no closing record, and its last second may be missing",
      );
  }

  #tellBatch(): void {
    const events = this.#batch.events.toSorted((a, b) => a.at - b.at);
    this.#batch = { timestamp: "", events: [] };
    for (const event of events) {
      const time = this.#began + event.at;
      this.#tellEarly(time - 1);
      if (isInRange(time, this.selection) && (event.refused || !this.selection.refusals))
        this.#tellEvent(event, time);
    }
  }

  /** Tells the records that were held back for the events before them, up to a time. */
  #tellEarly(upTo: number): void {
    const later = this.#early.findIndex(({ time }) => time > upTo);
    for (const { time, lines } of this.#early.splice(0, later < 0 ? this.#early.length : later)) {
      this.#tellGroups();
      for (const [verb, text] of lines) this.#line(time, verb, text);
    }
  }

  #newRemedyFor(event: Decoded): Line[] {
    const text = remedyLineOf(event);
    if (!text || this.#remediesTold.has(text)) return [];
    this.#remediesTold.add(text);
    return [["", text]];
  }

  #tellEvent(event: RunEvent, time: number): void {
    const { times = 1 } = event;
    if (event.refused) {
      // Many files that one flag would allow are one cause.
      const text = refusal(event, this.#workspace, this.#governance);
      this.#add(
        `refused ${(event.op !== "read" && event.needs) || text}`,
        { time, verb: "REFUSED", namesMax: 1 },
        text,
        times,
      );
    } else if (whyStopped(event)) {
      // The sandbox stopped something that programs do without.
      if (this.selection.verbose || event.op === "call")
        this.#add("stopped", { time, verb: "stopped" }, failedAttempt(event, this.#workspace), times);
    } else if (event.op === "exec") this.#tellProgram(event, time);
    else if (event.op === "decoy" || event.op === "stall" || event.op === "traffic") {
      const text = attempt(event, this.#workspace);
      this.#add(text, { time, verb: NOTABLE_VERBS[event.op] }, text, times);
    } else if (event.op === "request") {
      const text = `${event.request}${event.status && event.status < 400 ? "" : ` (${event.status ?? event.error})`}`;
      this.#add(`requests ${event.route}`, { time, verb: "fetched" }, text, times);
    } else if (event.op === "lookup" && !event.error)
      this.#add("lookups", { time, verb: "resolved" }, event.host, 0);
    else if ("host" in event) {
      // A lookup is news only if nothing came of it.
      this.#groups.get("lookups")?.names.delete(event.host);
      const verb = event.error ? "failed" : event.op === "accept" ? "served" : "reached";
      const name = event.op === "accept" ? `port ${event.port}` : hostAndPort(event.host, event.port);
      this.#add(`${verb} ${name}`, { time, verb }, event.error ? `${name} (${event.error})` : name, times);
    } else if (event.op !== "call" && event.op !== "socket") {
      const path = event.op === "move" ? event.to : event.path;
      if (this.#isHosts && !this.selection.verbose && !this.#granted.some((folder) => isWithin(path, folder)))
        return;
      if (event.op === "read" && !this.selection.verbose && isRoutineRead(path, this.#readable)) return;
      const noun = this.#backstage(path);
      const short = (each: string): string => shortPath(each, this.#workspace);
      const name =
        event.op === "move" && !noun
          ? `${short(event.path)} → ${short(path)}`
          : short(path) + (event.op === "mkdir" ? "/" : "");
      const verb = noun ? "touched" : FILE_VERBS[event.op];
      this.#add(`${verb} ${noun}`, { time, verb, noun }, name, this.selection.verbose ? times : 0);
    }
  }

  /** Names the place, if it is one whose files few readers care about. */
  #backstage(path: string): string | undefined {
    if (this.selection.verbose) return undefined;
    if (isGitInternal(path)) return "in .git";
    if (path.startsWith(`${this.#workspace}/`)) return undefined;
    return path.startsWith(OWN_FOLDER) ? "in its caches" : undefined;
  }

  #tellProgram(event: RunEvent & { op: "exec" }, time: number): void {
    const program = basename(event.path);
    const { verbose } = this.selection;
    const previous = this.#previousProgram;
    const repeats = event.path === previous.path ? previous.repeats + 1 : 1;
    this.#previousProgram = { path: event.path, pid: event.pid ?? 0, repeats };
    const isAgents =
      event.path.endsWith(" (deleted)") || this.#writable.some((folder) => isWithin(event.path, folder));
    const mayFold = !verbose && !isAgents;
    if (mayFold && this.#isHosts) {
      if (!isRelay(event)) this.#add("helpers", { time, verb: "ran" }, program, event.times ?? 1);
      return;
    }
    // `#!/usr/bin/env bash` starts the same script a second time, under its interpreter.
    if (
      mayFold &&
      event.pid === previous.pid &&
      event.argv?.[1] === previous.path &&
      INTERPRETER.test(program)
    )
      return;
    if (mayFold && (repeats > REPEATS_SHOWN || TOOLCHAIN_PLUMBING.test(event.path))) {
      this.#add("helpers", { time, verb: "also ran" }, program, event.times ?? 1);
      return;
    }
    this.#tellGroups();
    const command = attempt(event, this.#workspace) + (event.argv ? "" : ERASED);
    const shown =
      verbose || command.length <= LINE_CHARACTERS_MAX
        ? command
        : `${command.slice(0, LINE_CHARACTERS_MAX)}…`;
    // A program chooses its own first argument, and an agent the names of its files.
    const claimed = event.argv ? (event.argv[0] ?? "") : event.path;
    const isAsClaimed =
      family(program) === family(basename(claimed)) &&
      (!isAgents || claimed.startsWith("./") || claimed === event.path);
    const file = verbose || !isAsClaimed ? `  [${shortPath(event.path, this.#workspace)}]` : "";
    this.#line(time, "ran", `${shown}${repeated(event.times)}${file}`);
  }

  #tellChange({ how, path }: Change, time: number): void {
    if (this.#backstage(path)) return;
    if (![...this.#groups.values()].every((group) => group.how)) this.#tellGroups();
    this.#add(`result ${how}`, { time, verb: "result", how }, shortPath(path, this.#workspace), 0);
  }

  #add(key: string, start: Omit<Group, "names">, name: string, times: number): void {
    const group = this.#groups.get(key) ?? { ...start, names: new Map() };
    group.names.set(name, (group.names.get(name) ?? 0) + times);
    this.#groups.set(key, group);
    if (this.selection.verbose) this.#tellGroups();
  }

  #tellGroups(): void {
    for (const { time, verb, names, noun, namesMax = 8, how } of this.#groups.values()) {
      if (names.size === 0) continue;
      const first: string[] = [];
      for (const [name, times] of names) if (first.push(name + repeated(times)) === namesMax) break;
      const text = noun ? `${count(names.size, "file")} ${noun}` : some(first, names.size);
      this.#line(time, verb, how ? `${how} ${text}` : text);
    }
    this.#groups.clear();
  }

  #head(): void {
    if (this.#headed) return;
    this.#headed = true;
    const { server, sandbox, freeText, record, policy = "" } = this.opening;
    const command = commandLine(this.opening) + (freeText ? "" : ERASED);
    const role = server
      ? `, server ${server.name} of run ${shortId(server.of)}`
      : sandbox
        ? ""
        : ", for an unconfined client";
    this.say(
      "",
      `Run ${shortId(record.id)}${role}: ${command}`,
      `  ${localDay(this.#began)} in ${this.#workspace}, under policy ${shortId(policy)}`,
    );
  }

  #line(time: number, verb: string, text: string): void {
    this.#head();
    this.say(`  ${localClock(time)}  ${verb.padEnd(8)} ${text}`);
  }
}

/** A command that a profile registers, or the shell that is given it. The gate's own lines tell of these. */
function isRelay({ path, argv = [] }: RunEvent & { op: "exec" }): boolean {
  const relay = `${OWN_FOLDER}/bin/node`;
  const isShell = /^(?:\/usr)?\/bin\/\w*sh$/.test(path) && /^-l?c$/.test(argv[1] ?? "");
  const command = (isShell ? argv.slice(2) : basename(path) === "node" ? argv : []).join(" ");
  return new RegExp(`^${relay} ${OWN_FOLDER}/bin/lorica (?:mcp|hook [a-z-]+(?: \\|\\| exit 2)?)$`).test(
    command,
  );
}

/** What programs read in order to run at all: libraries, and whatever lies outside what the user `allowed`. */
function isRoutineRead(path: string, allowed: readonly string[]): boolean {
  return (
    isWithin(path, OWN_FOLDER) ||
    !allowed.some((folder) => isWithin(path, folder) && !LIBRARY.test(path.slice(folder.length)))
  );
}

function repeated(times = 1): string {
  return times > 1 ? ` ×${times}` : "";
}

/** `sh` is dash or bash, and `python3` is python3.11. */
function family(program: string): string {
  return program.replace(/^(?:ba|da)(?=sh$)|[\d.]+$/, "");
}
