import { formatBytes, shellWord } from "../../../base/display.js";
import { knownAgents, resolveAgent, resolveHome } from "../../../base/home.js";
import { describeUsageTotals } from "../../../record/describe/cost.js";
import { formatRunDuration, listFirstFew, shortId } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import type { DraftStatus } from "../../../warden/drafts/find.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { type AgentStatus, readAgentStatus } from "../../../warden/operator/status.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { describeWaiting } from "./waiting-call.js";

export async function status(flags: { agent?: string; all?: boolean; json?: boolean }): Promise<void> {
  const statuses: AgentStatus[] = [];
  for (const name of flags.all ? knownAgents(resolveHome()) : [resolveAgent(flags.agent)])
    statuses.push(await withAgent(name, readAgentStatus));
  if (flags.json) printJson(flags.all ? statuses : statuses[0]);
  else if (statuses.length === 0)
    printNote("lorica: there is no agent yet; `lorica run -- COMMAND` makes one");
  else print(...statuses.flatMap(describe));
  if (!flags.all && !flags.json) warnIfUnknownAgent(flags.agent);
}

function describe(status: AgentStatus): string[] {
  const { agent, level, runs, approvals, held_tools: tools, fleet_unsent: unsent } = status;
  const labelled = (label: string, lines: readonly string[]): string[] =>
    lines.map((line, index) => `  ${(index === 0 ? label : "").padEnd(8)} ${line}`);
  return [
    `${agent}: ${levelName(level)}${runs.length === 0 ? ", not running" : ""}`,
    ...(level > 0
      ? [...labelled("because", [status.cause ?? ""]), ...labelled("next", [describeNextLevel(status)])]
      : []),
    ...runs.flatMap(({ id, command, confined, used, budgets }) =>
      labelled("running", [
        `${shortId(id)}  ${command.map(shellWord).join(" ").slice(0, 200)}${confined ? "" : " (its client is unconfined)"}`,
        `used ${describeUsageTotals(used, budgets)}`,
      ]),
    ),
    ...approvals.flatMap((call) =>
      labelled("waiting", [
        ...describeWaiting(call, false),
        `  lorica approve ${shortId(call.id)}, or lorica deny ${shortId(call.id)}`,
      ]),
    ),
    ...labelled("drafts", status.drafts.map(describeDraft)),
    ...labelled(
      "unsent",
      unsent ? ["its newest records are kept here until the overseer takes them", unsent] : [],
    ),
    ...(tools.length > 0
      ? labelled("held", [`${listFirstFew(tools)}: new or changed; see lorica mcp accept`])
      : []),
  ];
}

function describeDraft({ id, state, bytes, worked }: DraftStatus): string {
  const age = worked && `last run ${formatRunDuration(Math.max(0, Date.now() - Date.parse(worked)))} ago`;
  const next = {
    running: "a run is working on it",
    waiting: `${age}; review it with lorica diff --run ${shortId(id)}`,
    interrupted: `only partly applied; finish with lorica apply --run ${shortId(id)}`,
    applied: `applied, and what is left stays until lorica discard --run ${shortId(id)}`,
    damaged: `damaged; see lorica diff --run ${shortId(id)}`,
  }[state];
  return `${shortId(id)}  ${bytes === null ? "" : `${formatBytes(bytes)}, `}${next}`;
}

function describeNextLevel({ level, until, final, fleet_hold }: AgentStatus): string {
  if (final) return "nothing: it was terminated permanently";
  if (fleet_hold) return fleet_hold;
  const left = until && formatRunDuration(Math.max(0, Date.parse(until) - Date.now()));
  if (!left) return "it stays there until `lorica release`";
  return level === 4
    ? `terminated in ${left}, unless you run \`lorica release\``
    : `drops one level after ${left} more with no findings`;
}
