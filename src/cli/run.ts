import { realpathSync } from "node:fs";
import { interpretHook } from "../adapters/index.js";
import type { PolicyFlags } from "../constitution/index.js";
import { resolveAgent, resolveHome } from "../home.js";
import { levelName } from "../levels.js";
import { governingConstitution, hearFromFleet } from "../orders/index.js";
import * as phrase from "../story/index.js";
import { type RunReport, recoverAbandonedRuns, runConfined } from "../warden/index.js";
import { count, printable } from "../words.js";
import type { Quarantined } from "../workspace/index.js";
import { doubtsAboutDenied } from "./doubts.js";
import { outfit } from "./outfit.js";
import { EXIT, printError, tell } from "./output.js";
import { whyNotStarted } from "./start-failure.js";

const LINES_MAX = 5;

interface Options extends PolicyFlags {
  readonly agent?: string;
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
  try {
    const home = resolveHome();
    const workspace = realpathSync(".");
    // First of all: what a crashed run planted must not become this run's idea of normal.
    const recovered = await recoverAbandonedRuns(home);
    if (recovered.length > 0)
      tell("lorica: an earlier run was cut short", ...quarantineLines(recovered, workspace));

    const agent = resolveAgent(options.agent);
    await hearFromFleet(home);
    const constitution = await governingConstitution({ home, agent, cwd: workspace, flags: options });
    if (options.denyPath) tell(...doubtsAboutDenied(constitution.files.deny));
    const job = { command, workspace, constitution, unattended, onNote };
    const profile = await outfit({ ...job, profile: options.profile });
    if (unattended) tell(...(await (await import("./preflight.js")).preflight(workspace, constitution)));
    if (snapshot && !options.quiet && process.stderr.isTTY) tell("lorica: taking a snapshot first");
    const report = await runConfined({ ...job, home, agent, profile, snapshot, interpretHook });
    process.exitCode = report.closing.code;
    const urgent =
      report.closing.limit ||
      report.closing.error ||
      phrase.losses(report.closing).length > 0 ||
      report.closing.level > 0 ||
      report.quarantined.length > 0;
    const agentFlag = options.agent ? ` --agent ${agent}` : "";
    if (urgent || !options.quiet) tell(...summary(report, command[0] ?? "", workspace, agentFlag, snapshot));
  } catch (error) {
    printError(error);
    process.exitCode = EXIT.refused;
  }
}

/** The terminal may be raw, and in the middle of the agent's line. */
function onNote(note: string): void {
  const line = `lorica: ${printable(note)}`;
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}\r\n` : `${line}\n`);
}

function summary(
  report: RunReport,
  program: string,
  workspace: string,
  agentFlag: string,
  hasSnapshot: boolean,
): string[] {
  const { closing, digest, withheld } = report;
  const id = phrase.shortId(report.id);
  const refusals = Array.from(
    digest.refusals.values(),
    ({ example, times, isVaried }) =>
      phrase.refusal(example, workspace) +
      (isVaried ? `, and ${times - 1} like it` : times > 1 ? ` ×${times}` : ""),
  );
  const calls = Array.from(
    report.refusedTools.values(),
    ({ tool, rule, times }) =>
      `${count(times, "call")} of ${tool} (${rule === "default" ? "not under tools.allow in lorica.yaml" : rule})`,
  );
  const notStarted = whyNotStarted(program, closing, workspace);
  return [
    `lorica: run ${id}: ${phrase.ending(closing, report.durationMs)}`,
    ...(notStarted ? [`  ${notStarted}`] : []),
    ...changeLines(report, workspace),
    ...labelled("refused", [...calls, ...refusals]),
    ...labelled("lost", phrase.losses(closing)),
    ...quarantineLines(report.quarantined, workspace),
    // A missing key is the likeliest reason for an agent's first run to fail.
    ...(closing.code !== 0 && withheld.length > 0
      ? labelled("withheld", [`${phrase.some(withheld)} (pass one with --allow-env NAME)`])
      : []),
    ...(closing.used?.calls ? labelled("used", [phrase.usage(closing.used)]) : []),
    ...(closing.level > 0
      ? labelled("level", [`${levelName(closing.level)}; see lorica status${agentFlag}`])
      : []),
    ...labelled("story", [`lorica log --run ${id}${agentFlag}`]),
    ...(hasSnapshot ? labelled("undo", [`lorica diff${agentFlag}, then lorica undo${agentFlag}`]) : []),
  ];
}

function changeLines({ closing, digest }: RunReport, workspace: string): string[] {
  const lines = Object.entries(closing.changed).flatMap(([how, total]) => {
    const names = digest.changes
      .filter((change) => change.how === how)
      .map(({ path }) => phrase.shortPath(path, workspace));
    return total === 0
      ? []
      : labelled(how, [names.length > 0 ? phrase.some(names, total) : count(total, "file")]);
  });
  if (digest.gitChanged) return [...lines, ...labelled("changed", ["git's history, index or branches"])];
  return lines.length > 0 ? lines : labelled("changed", ["nothing"]);
}

function quarantineLines(quarantined: readonly Quarantined[], workspace: string): string[] {
  const worstFirst = quarantined.toSorted((a, b) => Number(!a.error) - Number(!b.error));
  return labelled(
    "quarantined",
    worstFirst.map((item) => phrase.quarantined(item, workspace)),
  );
}

function labelled(label: string, lines: readonly string[]): string[] {
  const rest = lines.length > LINES_MAX ? [`and ${count(lines.length - LINES_MAX, "other")}`] : [];
  return [...lines.slice(0, LINES_MAX), ...rest].map((line) => `  ${label.padEnd(8)} ${line}`);
}
