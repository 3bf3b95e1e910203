import type { ChainSummary, Link, WaitingCall } from "../../fleet/index.js";
import { levelName } from "../../levels.js";
import type { Waiting } from "../../operator/index.js";
import { wardenOf } from "../../orders/index.js";
import { shortId } from "../../story/index.js";
import { grouped } from "../../words.js";
import { describeWaiting } from "../calls.js";
import { print, printJson, tell } from "../output.js";
import { lookInto } from "./answer.js";
import { ago, allAt, table, withLink } from "./common.js";
import { describe, holdsInForce } from "./orders.js";

const CALLS_SHOWN = 50;

export async function status(flags: { readonly json?: boolean }): Promise<void> {
  const { agents, holds, approvals } = await withLink("person", async (link) => ({
    agents: await allAt<ChainSummary>(link, "/v1/chains", { limit: "1000" }),
    holds: await holdsInForce(link),
    approvals:
      link.client.member.role === "operator"
        ? await waitingCalls(link, flags.json ? undefined : CALLS_SHOWN)
        : [],
  }));
  if (flags.json) return printJson({ agents, holds, approvals });
  if (agents.length === 0)
    tell("No agent has sent records yet. `lorica fleet invite warden NAME` lets a machine in.");
  const sections = [
    agents.length > 0 ? table([["AGENT", "LEVEL", "RECORDS", "SEEN", "RUNNING"], ...agents.map(rowOf)]) : [],
    agents.flatMap((agent) => concernsOf(agent, holds.length > 0)),
    holds.map((order) => `In force since ${describe(order)}`),
    ...approvals.map((call) => [
      `Waiting, for ${call.agent}:`,
      ...describeWaiting(call, false),
      `  lorica fleet approve ${shortId(call.id)}, or lorica fleet deny ${shortId(call.id)}`,
    ]),
  ];
  for (const [index, lines] of sections.filter((each) => each.length > 0).entries()) {
    for (const line of index > 0 ? ["", ...lines] : lines) print(line);
  }
}

async function waitingCalls(link: Link, most: number | undefined): Promise<(Waiting & { agent: string })[]> {
  const all = inTurns(await allAt<WaitingCall>(link, "/v1/approvals", { limit: "1000" }));
  if (most && all.length > most)
    tell(`lorica: ${all.length} calls wait; these are ${most} of them, and --json gives all`);
  const calls: (Waiting & { agent: string })[] = [];
  for (const listed of all.slice(0, most)) {
    const found = await lookInto(link, listed);
    if (found) calls.push({ agent: listed.chain, ...found.call });
  }
  return calls;
}

/** Each machine's first call comes before any machine's second, so that none can crowd the others out. */
function inTurns(calls: readonly WaitingCall[]): WaitingCall[] {
  const counts = new Map<string, number>();
  const ranked = calls.map((call) => {
    const turn = counts.get(wardenOf(call.chain)) ?? 0;
    counts.set(wardenOf(call.chain), turn + 1);
    return { call, turn };
  });
  return ranked.sort((a, b) => a.turn - b.turn).map(({ call }) => call);
}

function rowOf({ name, report, size, seen, warden }: ChainSummary): string[] {
  const running = report?.runs.map(({ command }) => command.slice(0, 60)).join("; ") ?? "";
  return [name, report ? levelName(report.level) : "", grouped(size), warden ? ago(seen) : "", running];
}

function concernsOf({ name, alarm, report }: ChainSummary, areHoldsListed: boolean): string[] {
  return [
    ...(alarm ? [`ALARM ${name}: ${alarm}`] : []),
    ...(report?.trouble ? [`STUCK ${name}: ${report.trouble}`] : []),
    ...(report?.level && !(areHoldsListed && report.cause.startsWith("held by spiffe://"))
      ? [`${levelName(report.level)} ${name}: ${report.cause}`]
      : []),
  ];
}
