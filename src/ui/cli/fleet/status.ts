import { formatThousands } from "../../../base/display.js";
import type { ChainSummary } from "../../../fleet/member/api-types.js";
import { listWaitingCalls } from "../../../fleet/member/approvals.js";
import { fetchAllPages, fetchHolds } from "../../../fleet/member/operator-api.js";
import { isHeldAt } from "../../../policy/orders/holds.js";
import type { Order } from "../../../policy/orders/orders.js";
import { shortId } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import { describeWaiting } from "../operator/waiting-call.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { alignColumns, formatTimeAgo, withLink } from "./common.js";
import { describeOrder } from "./orders.js";

const CALLS_SHOWN = 50;

export async function status(flags: { readonly json?: boolean }): Promise<void> {
  const { agents, holds, waiting } = await withLink("person", async (link) => ({
    agents: await fetchAllPages<ChainSummary>(link, "/v1/chains", { limit: "1000" }),
    holds: await fetchHolds(link),
    waiting:
      link.client.member.role === "operator"
        ? await listWaitingCalls(link, flags.json ? undefined : CALLS_SHOWN)
        : { calls: [], total: 0 },
  }));
  const approvals = waiting.calls;
  if (waiting.total > approvals.length)
    printNote(
      `lorica: ${waiting.total} calls are waiting, and ${approvals.length} are shown; --json gives all`,
    );
  if (flags.json) return printJson({ agents, holds, approvals });
  if (agents.length === 0)
    printNote("No agent has sent records yet. `lorica fleet invite warden NAME` lets a machine in.");
  const sections = [
    agents.length > 0
      ? alignColumns([["AGENT", "LEVEL", "RECORDS", "SEEN", "RUNNING"], ...agents.map(agentRow)])
      : [],
    agents.flatMap((agent) => describeProblems(agent, holds)),
    holds.map((order) => `In force since ${describeOrder(order)}`),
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

function agentRow({ name, report, size, seen, warden }: ChainSummary): string[] {
  const running = report?.runs.map(({ command }) => command.slice(0, 60)).join("; ") ?? "";
  return [
    name,
    report ? levelName(report.level) : "",
    formatThousands(size),
    warden ? formatTimeAgo(seen) : "",
    running,
  ];
}

function describeProblems({ name, alarm, report }: ChainSummary, holds: readonly Order<"hold">[]): string[] {
  return [
    ...(alarm ? [`ALARM ${name}: ${alarm}`] : []),
    ...(report?.trouble ? [`STUCK ${name}: ${report.trouble}`] : []),
    ...(report?.level && !isHeldAt(holds, name, report.level)
      ? [`${levelName(report.level)} ${name}: ${report.cause}`]
      : []),
  ];
}
