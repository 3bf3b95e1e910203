// Turns the records of one run into the readable timeline that `lorica log` prints.

import { basename } from "node:path";
import { count } from "../../../base/display.js";
import { isWithin } from "../../../base/paths.js";
import { hostAndPort } from "../../../base/urls.js";
import type { KeptText } from "../../../ledger/side-store.js";
import type { RunEvent } from "../../../record/activity.js";
import type { Decoded, DecodedAs } from "../../../record/decode.js";
import { costClause } from "../../../record/describe/cost.js";
import { isInDraft } from "../../../record/describe/drafts.js";
import { type PolicyAuthority, policyAuthorityOf } from "../../../record/describe/grants.js";
import {
  commandLine,
  describeAttempt,
  describeAttemptWithError,
  describeMissedOpens,
  describeQuarantined,
  describeRefusedAttempt,
  describeRunEnd,
  listFirstFew,
  shortId,
  shortPath,
  whyStopped,
} from "../../../record/describe/phrases.js";
import { isInRange, type LogFilter } from "../../../record/filter.js";
import { SCRATCH_FOLDERS } from "../../../sandbox/boundary/system.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import type { Change } from "../../../sandbox/workspace/changes.js";
import { isGitInternal } from "../../../warden/confined/recorder.js";
import { localClock, localDay } from "../arguments/times.js";
import { describeRemedyLine, type LogLine, recordLines } from "./record-lines.js";

const REPEATS_SHOWN = 20;
/**
 * Events are sealed in batches, so an event can reach the chain up to this long after a call that followed
 * it.
 */
const BATCH_LAG_MS = 1000;
const LINE_CHARACTERS_MAX = 200;
const ERASED = " (arguments erased)";
const INTERPRETER = /^(?:bash|dash|node|python[\d.]*|perl|ruby)$/;
const TOOLCHAIN_HELPER = /\/(?:libexec|git-core|lib\/gcc|pkg\/tool)\//;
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

/** Similar events that are folded into one line: the first few by name, and the rest as a count. */
interface FoldedGroup {
  readonly time: number;
  readonly verb: string;
  readonly names: Map<string, number>;
  /** If set, the names are not listed, and the line says "N files" followed by this text. */
  readonly noun?: string;
  /** How many names to list. */
  readonly namesMax?: number;
  /** Set for the run's final file changes: whether they were added, modified or removed. */
  readonly how?: Change["how"];
}

/** Prints one run from its records in time order, and folds repeated events unless the output is verbose. */
export class RunTimeline {
  closed = false;
  readonly #began: number;
  readonly #workspace: string;
  readonly #governance: PolicyAuthority;
  readonly #granted: readonly string[];
  readonly #writable: readonly string[];
  readonly #readable: readonly string[];
  /** True for a known agent program. Its tool calls say more than its internal activity, which is folded. */
  readonly #isKnownHost: boolean;
  readonly #groups = new Map<string, FoldedGroup>();
  #batch = { timestamp: "", events: [] as RunEvent[] };
  readonly #pending: { time: number; lines: readonly LogLine[] }[] = [];
  readonly #remediesShown = new Set<string>();
  #previousProgram = { path: "", pid: 0, repeats: 0 };
  #hasHeading = false;

  constructor(
    private readonly opening: DecodedAs<"run/open">,
    private readonly selection: LogSelection,
    private readonly write: (...lines: string[]) => void,
  ) {
    this.#began = opening.timeMs;
    this.#workspace = opening.workspace;
    this.#governance = policyAuthorityOf(opening);
    this.#isKnownHost = opening.host !== undefined;
    this.#granted = opening.writable;
    this.#readable = [...this.#granted, ...(opening.readable ?? [])];
    this.#writable = [...this.#granted, ...SCRATCH_FOLDERS, OWN_FOLDER];
  }

  /** Takes the run's next record, and its text from the side store. Lines may be buffered until `flush`. */
  add(event: Decoded, kept: KeptText | undefined): void {
    const { record, timeMs: time } = event;
    const { timestamp } = record.trigger;
    // A large batch is split into records that share a timestamp. Their events must be sorted together.
    if (event.kind !== "run/activity" || timestamp !== this.#batch.timestamp) this.#printBatch();
    if (event.kind === "run/activity") {
      this.#batch = { timestamp, events: [...this.#batch.events, ...event.events] };
      return;
    }
    if (event.kind === "run/close") this.closed = true;
    if (!isInRange(time, this.selection)) return;
    // Report lost events even with `--refusals`, because some of them may have been refusals.
    for (const text of event.kind === "run/close" ? describeMissedOpens(event) : []) {
      this.flush();
      this.#printLine(time, "LOST", text);
    }
    if (this.selection.refusals && record.outcome.status !== "blocked") return;
    if (event.kind === "run/changes") {
      this.#printPending(Number.POSITIVE_INFINITY);
      for (const change of event.changes) this.#addChange(change, time);
      return;
    }
    const lines = recordLines(event, kept, this.selection.verbose, this.opening.draft);
    if (lines) {
      this.#printPending(time - BATCH_LAG_MS);
      if (lines.length > 0) this.#pending.push({ time, lines: [...lines, ...this.#newRemedyFor(event)] });
      return;
    }
    this.flush();
    if (event.kind === "run/open") this.#printHeading();
    else if (event.kind === "run/close")
      this.#printLine(
        time,
        "ended",
        describeRunEnd(event, record.execution.duration_ms, this.#governance) + costClause(event.used),
      );
    else if (event.kind !== "run/quarantine") this.#printLine(time, record.type, record.outcome.summary);
    else
      for (const item of event.quarantined)
        this.#printLine(time, "QUARANTINED", describeQuarantined(item, this.#workspace));
  }

  /** Prints everything that is buffered. */
  flush(): void {
    this.#printBatch();
    this.#printPending(Number.POSITIVE_INFINITY);
    this.#printGroups();
  }

  /** Call this before another run prints, so that this run repeats its heading when it continues. */
  interrupt(): void {
    this.flush();
    this.#hasHeading = false;
  }

  /** Prints the last line of a run that has no closing record. */
  printUnclosedEnd(running: boolean): void {
    this.flush();
    if (!this.#hasHeading) return;
    if (this.#isKnownHost && !this.opening.sandbox)
      this.write("  the agent has not reported that this session ended");
    else
      this.write(
        running
          ? "  still running"
          : "  CUT SHORT: the run has no closing record, and its last second may be missing",
      );
  }

  #printBatch(): void {
    const events = this.#batch.events.toSorted((a, b) => a.at - b.at);
    this.#batch = { timestamp: "", events: [] };
    for (const event of events) {
      const time = this.#began + event.at;
      this.#printPending(time - 1);
      if (isInRange(time, this.selection) && (event.refused || !this.selection.refusals))
        this.#addEvent(event, time);
    }
  }

  /**
   * Prints the pending records up to a time. They wait because a later batch may hold events that preceded
   * them.
   */
  #printPending(upTo: number): void {
    const later = this.#pending.findIndex(({ time }) => time > upTo);
    for (const { time, lines } of this.#pending.splice(0, later < 0 ? this.#pending.length : later)) {
      this.#printGroups();
      for (const [verb, text] of lines) this.#printLine(time, verb, text);
    }
  }

  #newRemedyFor(event: Decoded): LogLine[] {
    const text = describeRemedyLine(event);
    if (!text || this.#remediesShown.has(text)) return [];
    this.#remediesShown.add(text);
    return [["", text]];
  }

  #addEvent(event: RunEvent, time: number): void {
    const { times = 1 } = event;
    if (event.refused) {
      // Refusals that the same flag would allow are folded into one line.
      const text = describeRefusedAttempt(event, this.#workspace, this.#governance);
      this.#fold(
        `refused ${(event.op !== "read" && event.needs) || text}`,
        { time, verb: "REFUSED", namesMax: 1 },
        text,
        times,
      );
    } else if (whyStopped(event)) {
      // The sandbox blocked something optional, which programs try and then manage without.
      if (this.selection.verbose || event.op === "call")
        this.#fold(
          "stopped",
          { time, verb: "stopped" },
          describeAttemptWithError(event, this.#workspace),
          times,
        );
    } else if (event.op === "exec") this.#addProgram(event, time);
    else if (event.op === "decoy" || event.op === "stall" || event.op === "traffic") {
      const text = describeAttempt(event, this.#workspace);
      this.#fold(text, { time, verb: NOTABLE_VERBS[event.op] }, text, times);
    } else if (event.op === "request") {
      const text = `${event.request}${event.status && event.status < 400 ? "" : ` (${event.status ?? event.error})`}`;
      this.#fold(`requests ${event.route}`, { time, verb: "fetched" }, text, times);
    } else if (event.op === "lookup" && !event.error)
      this.#fold("lookups", { time, verb: "resolved" }, event.host, 0);
    else if ("host" in event) {
      // A DNS lookup is shown only if no connection followed it.
      this.#groups.get("lookups")?.names.delete(event.host);
      const verb = event.error ? "failed" : event.op === "accept" ? "served" : "reached";
      const name = event.op === "accept" ? `port ${event.port}` : hostAndPort(event.host, event.port);
      this.#fold(`${verb} ${name}`, { time, verb }, event.error ? `${name} (${event.error})` : name, times);
    } else if (event.op !== "call" && event.op !== "socket") {
      const path = event.op === "move" ? event.to : event.path;
      if (
        this.#isKnownHost &&
        !this.selection.verbose &&
        !this.#granted.some((folder) => isWithin(path, folder))
      )
        return;
      if (event.op === "read" && !this.selection.verbose && isRoutineRead(path, this.#readable)) return;
      const noun = this.#uninterestingPlace(path);
      const short = (each: string): string => shortPath(each, this.#workspace);
      const name =
        event.op === "move" && !noun
          ? `${short(event.path)} → ${short(path)}`
          : short(path) + (event.op === "mkdir" ? "/" : "");
      const verb = noun ? "touched" : FILE_VERBS[event.op];
      this.#fold(`${verb} ${noun}`, { time, verb, noun }, name, this.selection.verbose ? times : 0);
    }
  }

  /** If the path is in .git or Lorica's caches, where few readers care about each file, names that place. */
  #uninterestingPlace(path: string): string | undefined {
    if (this.selection.verbose) return undefined;
    if (isGitInternal(path)) return "in .git";
    if (path.startsWith(`${this.#workspace}/`)) return undefined;
    return path.startsWith(OWN_FOLDER) ? "in its caches" : undefined;
  }

  #addProgram(event: RunEvent & { op: "exec" }, time: number): void {
    const program = basename(event.path);
    const { verbose } = this.selection;
    const previous = this.#previousProgram;
    const repeats = event.path === previous.path ? previous.repeats + 1 : 1;
    this.#previousProgram = { path: event.path, pid: event.pid ?? 0, repeats };
    const isAgentWritable =
      event.path.endsWith(" (deleted)") || this.#writable.some((folder) => isWithin(event.path, folder));
    const mayFold = !verbose && !isAgentWritable;
    if (mayFold && this.#isKnownHost) {
      if (!isLoricaRelay(event)) this.#fold("helpers", { time, verb: "ran" }, program, event.times ?? 1);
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
    if (mayFold && (repeats > REPEATS_SHOWN || TOOLCHAIN_HELPER.test(event.path))) {
      this.#fold("helpers", { time, verb: "also ran" }, program, event.times ?? 1);
      return;
    }
    this.#printGroups();
    const command = describeAttempt(event, this.#workspace) + (event.argv ? "" : ERASED);
    const shown =
      verbose || command.length <= LINE_CHARACTERS_MAX
        ? command
        : `${command.slice(0, LINE_CHARACTERS_MAX)}…`;
    // A program can fake its `argv[0]`, and an agent can name its files anything. If the name could mislead,
    // show the real path too.
    const claimed = event.argv ? (event.argv[0] ?? "") : event.path;
    const isAsClaimed =
      programFamily(program) === programFamily(basename(claimed)) &&
      (!isAgentWritable || claimed.startsWith("./") || claimed === event.path);
    const file = verbose || !isAsClaimed ? `  [${shortPath(event.path, this.#workspace)}]` : "";
    this.#printLine(time, "ran", `${shown}${repeated(event.times)}${file}`);
  }

  #addChange({ how, path }: Change, time: number): void {
    if (this.#uninterestingPlace(path)) return;
    if (![...this.#groups.values()].every((group) => group.how)) this.#printGroups();
    const verb = isInDraft(path, this.opening.draft) ? "drafted" : "result";
    this.#fold(`${verb} ${how}`, { time, verb, how }, shortPath(path, this.#workspace), 0);
  }

  #fold(key: string, start: Omit<FoldedGroup, "names">, name: string, times: number): void {
    const group = this.#groups.get(key) ?? { ...start, names: new Map() };
    group.names.set(name, (group.names.get(name) ?? 0) + times);
    this.#groups.set(key, group);
    if (this.selection.verbose) this.#printGroups();
  }

  #printGroups(): void {
    for (const { time, verb, names, noun, namesMax = 8, how } of this.#groups.values()) {
      if (names.size === 0) continue;
      const first: string[] = [];
      for (const [name, times] of names) if (first.push(name + repeated(times)) === namesMax) break;
      const text = noun ? `${count(names.size, "file")} ${noun}` : listFirstFew(first, names.size);
      this.#printLine(time, verb, how ? `${how} ${text}` : text);
    }
    this.#groups.clear();
  }

  #printHeading(): void {
    if (this.#hasHeading) return;
    this.#hasHeading = true;
    const { server, sandbox, freeText, record, draft, policy = "" } = this.opening;
    const command = commandLine(this.opening) + (freeText ? "" : ERASED);
    const role = server
      ? `, server ${server.name} of run ${shortId(server.of)}`
      : sandbox
        ? ""
        : ", for an unconfined client";
    this.write(
      "",
      `Run ${shortId(record.id)}${role}: ${command}`,
      `  ${localDay(this.#began)} in ${this.#workspace}, under policy ${shortId(policy)}`,
      ...(draft
        ? [
            `  on draft ${shortId(draft.id)}, a copy: changes to the project reach it only through lorica apply`,
          ]
        : []),
    );
  }

  #printLine(time: number, verb: string, text: string): void {
    this.#printHeading();
    this.write(`  ${localClock(time)}  ${verb.padEnd(8)} ${text}`);
  }
}

/**
 * True for Lorica's own hook or MCP command, or a shell that runs it. The gate's lines already cover these.
 */
function isLoricaRelay({ path, argv = [] }: RunEvent & { op: "exec" }): boolean {
  const relay = `${OWN_FOLDER}/bin/node`;
  const isShell = /^(?:\/usr)?\/bin\/\w*sh$/.test(path) && /^-l?c$/.test(argv[1] ?? "");
  const command = (isShell ? argv.slice(2) : basename(path) === "node" ? argv : []).join(" ");
  return new RegExp(`^${relay} ${OWN_FOLDER}/bin/lorica (?:mcp|hook [a-z-]+(?: \\|\\| exit 2)?)$`).test(
    command,
  );
}

/** True for reads that programs need just to run: libraries, and anything outside the `allowed` folders. */
function isRoutineRead(path: string, allowed: readonly string[]): boolean {
  return (
    isWithin(path, OWN_FOLDER) ||
    !allowed.some((folder) => isWithin(path, folder) && !LIBRARY.test(path.slice(folder.length)))
  );
}

function repeated(times = 1): string {
  return times > 1 ? ` ×${times}` : "";
}

/** Maps variants of a program to one name: bash and dash to `sh`, and python3.11 to `python`. */
function programFamily(program: string): string {
  return program.replace(/^(?:ba|da)(?=sh$)|[\d.]+$/, "");
}
