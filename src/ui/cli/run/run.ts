import { interpretHook } from "../../../agents/hosts/hooks/lazy-interpreter.js";
import { selectProfile } from "../../../agents/hosts/select-profile.js";
import { count, printable } from "../../../base/display.js";
import { messageWithHint } from "../../../base/errors.js";
import { agentFolder } from "../../../base/home.js";
import { RunOutput } from "../../../ledger/run-output.js";
import type { PolicyFlags } from "../../../policy/constitution/model.js";
import { findDeniedPathWarnings } from "../../../warden/operator/policy-warnings.js";
import { runConfined } from "../../../warden/run.js";
import type { RecoveryResult } from "../../../warden/session/recovery.js";
import { EXIT, printError, printNote } from "../terminal/output.js";
import { describeRunSummary, isUrgent, quarantineLines } from "./summary.js";

const NOTES_MAX = 20;

interface RunFlags extends PolicyFlags {
  readonly agent?: string;
  readonly allowCreate?: string[];
  readonly quiet?: boolean;
  readonly snapshot?: boolean;
  readonly draft?: boolean;
  readonly continueDraft?: string;
  readonly profile?: string;
  readonly allowMcp?: string[];
  readonly unattended?: boolean;
}

/** `lorica run`. It only turns flags into a request, and prints the notes and the summary. */
export async function run(command: string[], flags: RunFlags): Promise<void> {
  const { unattended = false } = flags;
  const snapshot = flags.snapshot ?? unattended;
  const draft =
    flags.draft || flags.continueDraft !== undefined ? { continued: flags.continueDraft } : undefined;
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
  let [workspace, agentFlag] = ["", ""];
  try {
    const report = await runConfined({
      spec: {
        agent: flags.agent,
        flags,
        unattended,
        selectProfile: (workspace, constitution) =>
          selectProfile({
            command,
            name: flags.profile,
            servers: flags.allowMcp,
            workspace,
            constitution,
            unattended,
            onNote,
          }),
        onRecovered: showRecovered,
      },
      command,
      unattended,
      snapshot,
      draft,
      interpretHook,
      onNote,
      onSettled: async (spec) => {
        workspace = spec.workspace;
        if (flags.agent) agentFlag = ` --agent ${spec.agent}`;
        if (flags.denyPath)
          for (const warning of findDeniedPathWarnings(spec.constitution.files.deny))
            printNote(`lorica: ${warning}`);
        if (unattended) printNote(...(await import("./preflight.js")).formatMissingAccess(spec));
        if (snapshot && !draft && !flags.quiet && process.stderr.isTTY)
          printNote("lorica: taking a snapshot first");
      },
      keepOutput: (run, { home, agent, constitution }) => {
        const { retentionMs } = constitution.record;
        output = new RunOutput(agentFolder(home, agent), { run, retentionMs }, showNote);
        printNote(`lorica: the output and the summary are also kept in ${output.path}`);
        return output.add.bind(output);
      },
    });
    process.exitCode = report.closing.code;
    printNote(...noteLines(report.notes));
    const isShown = isUrgent(report) || !flags.quiet;
    const lines =
      isShown || output ? describeRunSummary(report, command[0] ?? "", workspace, agentFlag, snapshot) : [];
    if (isShown) printNote(...lines);
    keep(...noteLines(report.notes), ...lines);
  } catch (error) {
    printError(error);
    keep(`lorica: ${messageWithHint(error)}`);
    process.exitCode = EXIT.refused;
  } finally {
    output?.close();
  }
}

function showRecovered({ quarantined, notes }: RecoveryResult, workspace: string): void {
  if (quarantined.length + notes.length === 0) return;
  printNote(
    "lorica: an earlier run was interrupted",
    ...quarantineLines(quarantined, workspace),
    ...noteLines(notes),
  );
}

/**
 * Prints a note on a cleared line, because the terminal may be in raw mode and in the middle of the agent's
 * output.
 */
function showNote(note: string): void {
  const line = `lorica: ${printable(note)}`;
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}\r\n` : `${line}\n`);
}

function noteLines(notes: readonly string[]): string[] {
  const rest = notes.length > NOTES_MAX ? [`and ${count(notes.length - NOTES_MAX, "more note")}`] : [];
  return [...notes.slice(0, NOTES_MAX), ...rest].map((note) => `lorica: ${note}`);
}
