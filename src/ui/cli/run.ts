import { realpathSync } from "node:fs";
import { interpretHook } from "../../agents/hosts/hooks/lazy-interpreter.js";
import { messageWithHint } from "../../base/errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../../base/home.js";
import { count, printable } from "../../base/words.js";
import { RunOutput } from "../../ledger/run-output.js";
import type { PolicyFlags } from "../../policy/constitution/model.js";
import { hearFromFleet } from "../../policy/orders/contact.js";
import { governingConstitution } from "../../policy/orders/governing.js";
import { findDeniedPathWarnings } from "../../warden/operator/policy-warnings.js";
import { recoverAbandonedRuns } from "../../warden/session/recovery.js";
import { runConfined } from "../../warden/run.js";
import { outfit } from "../../agents/hosts/select-profile.js";
import { EXIT, printError, tell } from "./output.js";
import { isUrgent, quarantineLines, summary } from "./run-summary.js";

const NOTES_MAX = 20;

interface Options extends PolicyFlags {
  readonly agent?: string;
  readonly allowCreate?: string[];
  readonly quiet?: boolean;
  readonly snapshot?: boolean;
  readonly profile?: string;
  readonly unattended?: boolean;
}

export async function run(command: string[], options: Options): Promise<void> {
  const { unattended = false } = options;
  const snapshot = unattended || options.snapshot === true;
  if (unattended) {
    process.on("SIGHUP", () => {});
    process.stdout.removeAllListeners("error").on("error", () => {});
  }
  let output: RunOutput | undefined;
  const keep = (...lines: string[]): void =>
    output?.add(Buffer.from(lines.map((line) => `${printable(line)}\n`).join("")));
  const onNote = (note: string): void => {
    showNote(note);
    keep(`lorica: ${note}`);
  };
  try {
    const home = resolveHome();
    const workspace = realpathSync(".");
    // First of all: what a crashed run planted must not become this run's idea of normal.
    const recovered = await recoverAbandonedRuns(home);
    if (recovered.quarantined.length + recovered.notes.length > 0)
      tell(
        "lorica: an earlier run was cut short",
        ...quarantineLines(recovered.quarantined, workspace),
        ...noteLines(recovered.notes),
      );

    const agent = resolveAgent(options.agent);
    await hearFromFleet(home);
    const { allowCreate, allowWrite = [] } = options;
    const created = allowCreate
      ? await (await import("../../warden/session/create-paths.js")).createPaths({ agent, allowCreate, allowWrite })
      : [];
    const flags = { ...options, allowWrite: [...allowWrite, ...created] };
    const loaded = await governingConstitution({ home, agent, cwd: workspace, flags });
    if (options.denyPath)
      for (const warning of findDeniedPathWarnings(loaded.files.deny)) tell(`lorica: ${warning}`);
    const job = { command, workspace, unattended, onNote };
    const { profile, constitution } = await outfit({
      ...job,
      constitution: loaded,
      profile: options.profile,
    });
    if (unattended) tell(...(await (await import("./preflight.js")).preflight(workspace, constitution)));
    if (snapshot && !options.quiet && process.stderr.isTTY) tell("lorica: taking a snapshot first");
    const keepOutput = (run: string): ((chunk: Buffer) => void) => {
      const { retentionMs } = constitution.record;
      output = new RunOutput(agentFolder(home, agent), { run, retentionMs }, showNote);
      tell(`lorica: the output and the summary are also kept in ${output.path}`);
      return output.add.bind(output);
    };
    const report = await runConfined({
      ...job,
      constitution,
      home,
      agent,
      profile,
      snapshot,
      interpretHook,
      keepOutput: unattended ? keepOutput : undefined,
    });
    process.exitCode = report.closing.code;
    const agentFlag = options.agent ? ` --agent ${agent}` : "";
    tell(...noteLines(report.notes));
    const isShown = isUrgent(report) || !options.quiet;
    const lines = isShown || output ? summary(report, command[0] ?? "", workspace, agentFlag, snapshot) : [];
    if (isShown) tell(...lines);
    keep(...noteLines(report.notes), ...lines);
  } catch (error) {
    printError(error);
    keep(`lorica: ${messageWithHint(error)}`);
    process.exitCode = EXIT.refused;
  } finally {
    output?.close();
  }
}

/** The terminal may be raw, and in the middle of the agent's line. */
function showNote(note: string): void {
  const line = `lorica: ${printable(note)}`;
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}\r\n` : `${line}\n`);
}

function noteLines(notes: readonly string[]): string[] {
  const rest = notes.length > NOTES_MAX ? [`and ${count(notes.length - NOTES_MAX, "more note")}`] : [];
  return [...notes.slice(0, NOTES_MAX), ...rest].map((note) => `lorica: ${note}`);
}
