import { knownAgents, resolveAgent, resolveHome } from "../../base/home.js";
import { shellWord } from "../../base/words.js";
import { readUnsentReason } from "../../policy/orders/folder.js";
import { duration, shortId, some, usage } from "../../record/describe/phrases.js";
import { LEVEL_NAMES, levelName } from "../../record/events.js";
import { type OpenAgent, withAgent } from "../../warden/operator/open-agent.js";
import { type Waiting, waitingOf } from "../../warden/operator/waiting.js";
import { commandOf, type LiveRun, overviewOf } from "../../warden/overview.js";
import { describeWaiting } from "./calls.js";
import { print, printJson, tell } from "./output.js";
import { tellIfUnknown } from "./unknown-agent.js";

interface Status {
  readonly agent: string;
  readonly level: number;
  readonly name: string;
  readonly cause: string | null;
  readonly since: string | null;
  /** When time alone will next change the level. */
  readonly until: string | null;
  readonly final: boolean;
  /** What lifts the level, if it is a fleet that holds the agent there. */
  readonly fleet_hold: string | null;
  /** Why the fleet's overseer does not take this agent's records. */
  readonly fleet_unsent: string | null;
  readonly runs: readonly (Omit<LiveRun, "held" | "opening"> & { readonly command: readonly string[] })[];
  readonly approvals: readonly Waiting[];
  readonly held_tools: readonly string[];
}

export async function status(flags: { agent?: string; all?: boolean; json?: boolean }): Promise<void> {
  const statuses: Status[] = [];
  for (const name of flags.all ? knownAgents(resolveHome()) : [resolveAgent(flags.agent)])
    statuses.push(await withAgent(name, statusOf));
  if (flags.json) printJson(flags.all ? statuses : statuses[0]);
  else if (statuses.length === 0) tell("lorica: there is no agent yet; `lorica run -- COMMAND` makes one");
  else print(...statuses.flatMap(describe));
  if (!flags.all && !flags.json) tellIfUnknown(flags.agent);
}

async function statusOf(agent: OpenAgent): Promise<Status> {
  const { standing, hold, changesAtMs, runs, changedTools } = await overviewOf(
    agent.ledger,
    agent.home,
    agent.name,
  );
  const time = (ms: number | undefined): string | null => (ms ? new Date(ms).toISOString() : null);
  return {
    agent: agent.name,
    level: standing.level,
    name: LEVEL_NAMES[standing.level],
    cause: standing.cause || null,
    since: time(standing.sinceMs),
    until: time(changesAtMs),
    final: standing.final,
    fleet_hold: hold?.cure ?? null,
    fleet_unsent: readUnsentReason(agent.home, agent.name) ?? null,
    runs: await Promise.all(
      runs.map(async (run) => {
        const { id, confined, budgets, used } = run;
        return { id, command: await commandOf(run, agent.texts), confined, budgets, used };
      }),
    ),
    approvals: await Promise.all(runs.flatMap(({ held }) => held.map((call) => waitingOf(agent, call)))),
    held_tools: changedTools.map(({ offered }) => offered.tool),
  };
}

function describe(status: Status): string[] {
  const { agent, level, runs, approvals, held_tools: tools, fleet_unsent: unsent } = status;
  const labelled = (label: string, lines: readonly string[]): string[] =>
    lines.map((line, index) => `  ${(index === 0 ? label : "").padEnd(8)} ${line}`);
  return [
    `${agent}: ${levelName(level)}${runs.length === 0 ? ", not running" : ""}`,
    ...(level > 0
      ? [...labelled("because", [status.cause ?? ""]), ...labelled("next", [outlook(status)])]
      : []),
    ...runs.flatMap(({ id, command, confined, used, budgets }) =>
      labelled("running", [
        `${shortId(id)}  ${command.map(shellWord).join(" ").slice(0, 200)}${confined ? "" : " (its client is unconfined)"}`,
        `used ${usage(used, budgets)}`,
      ]),
    ),
    ...approvals.flatMap((call) =>
      labelled("waiting", [
        ...describeWaiting(call, false),
        `  lorica approve ${shortId(call.id)}, or lorica deny ${shortId(call.id)}`,
      ]),
    ),
    ...labelled(
      "unsent",
      unsent ? ["its newest records are kept here until the overseer takes them", unsent] : [],
    ),
    ...(tools.length > 0 ? labelled("held", [`${some(tools)}: new or changed; see lorica mcp accept`]) : []),
  ];
}

function outlook({ level, until, final, fleet_hold }: Status): string {
  if (final) return "nothing: it was terminated for good";
  if (fleet_hold) return fleet_hold;
  const left = until && duration(Math.max(0, Date.parse(until) - Date.now()));
  if (!left) return "it stays there until `lorica release`";
  return level === 4
    ? `terminated in ${left}, unless you run \`lorica release\``
    : `a level lower after ${left} more of quiet`;
}
