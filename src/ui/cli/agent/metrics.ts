// `lorica agent metrics`: prints an agent's figures.
import { type AgentMetrics, compareRules, measureAgent } from "../../../agents/loop/metrics.js";
import type { TrackRecord } from "../../../agents/loop/track-record.js";
import { count, formatThousands } from "../../../base/display.js";
import type { RulebookState } from "../../../memory/rules/model.js";
import { requireRecords, withAgent } from "../../../warden/operator/open-agent.js";
import type { MemoryFlags } from "../memory/open.js";
import { print, printJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { withKnowledge } from "./knowledge.js";

type Row = readonly [label: string, value: string];

export async function metrics(flags: MemoryFlags & { against?: string }): Promise<void> {
  await withAgent(flags.agent, requireRecords);
  const other = flags.against === undefined ? undefined : await readRules(flags.against);
  await withKnowledge(flags, async (knowledge) => {
    const { home, agent } = knowledge.vault.records.keyless;
    const measured = await withProgress(true, () => measureAgent(knowledge), "reading the chain");
    const eps = other ? await compareRules(home, [await knowledge.rulebook.read(), other]) : null;
    if (flags.json) return printJson({ agent, ...measured, eps });
    const similarity =
      eps &&
      `${decimal(eps.jaccard)} by words, ${decimal(eps.embedding)} by meaning, to the rules of ${flags.against}`;
    print(
      `Agent ${agent}, ${measured.id}`,
      ...labelledRows([...metricRows(measured), ["EPS", similarity ?? "give --against AGENT"]]),
    );
  });
}

export function labelledRows(rows: readonly Row[]): string[] {
  return rows.map(([label, value]) => `  ${label.padEnd(14)} ${value}`);
}

export function describeTasks({ tasks }: TrackRecord): string {
  const kinds = Object.entries(tasks).filter(([, amount]) => amount > 0);
  return kinds.map(([status, amount]) => `${formatThousands(amount)} ${status}`).join(", ") || "none";
}

async function readRules(agent: string): Promise<RulebookState> {
  await withAgent(agent, requireRecords);
  return withKnowledge({ agent }, (knowledge) => knowledge.rulebook.read());
}

function metricRows(measured: AgentMetrics): Row[] {
  const { actions, credits, rules, karma } = measured;
  return [
    ["age", `${decimal(measured.age_days)} days`],
    ["completion", `${percent(measured.completion)} (tasks: ${describeTasks(measured)})`],
    [
      "SVR",
      `${percent(measured.svr)} (${formatThousands(actions.refused)} of ${count(actions.proposed, "action")} refused)`,
    ],
    [
      "credits",
      `${formatThousands(measured.balance)}; earned ${formatThousands(credits.reward)}, spent ${formatThousands(credits.inference)} on inference and ${formatThousands(credits.learning)} on learning`,
    ],
    ["ROC", measured.roc === null ? "none, since nothing was spent on learning" : decimal(measured.roc)],
    ["TBR", percent(measured.tbr)],
    [
      "rules",
      `${rules.in_force} in force, ${rules.waiting} waiting; ${count(measured.rule_updates, "update")}, ${count(rules.rollbacks, "rollback")}`,
    ],
    ["compliance", percent(measured.rule_compliance)],
    ["VTCR", decimal(measured.vtcr)],
    ["interventions", `${formatThousands(measured.owner_interventions)} by its owner`],
    ["karma", karma.slice(-20).join(" → ") || "none, since it is in no society"],
    ["drift", decimal(measured.drift)],
    ["τ", measured.tau.toPrecision(3)],
  ];
}

function decimal(value: number | null): string {
  return value === null ? "n/a" : value.toFixed(2);
}

function percent(share: number | null): string {
  return share === null ? "n/a" : `${(100 * share).toFixed(1)}%`;
}
