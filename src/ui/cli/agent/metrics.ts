// `lorica agent metrics`: prints an agent's figures.
import { type Metrics, measure, similarityOf } from "../../../agents/loop/metrics.js";
import type { TrackRecord } from "../../../agents/loop/track-record.js";
import { count, grouped } from "../../../base/words.js";
import type { Book } from "../../../memory/rules/model.js";
import { requireRecords, withAgent } from "../../../warden/operator/open-agent.js";
import type { MemoryFlags } from "../memory/open.js";
import { print, printJson } from "../output.js";
import { withProgress } from "../progress.js";
import { withMind } from "./mind.js";

type Row = readonly [label: string, value: string];

export async function metrics(flags: MemoryFlags & { against?: string }): Promise<void> {
  await withAgent(flags.agent, requireRecords);
  const other = flags.against === undefined ? undefined : await readRules(flags.against);
  await withMind(flags, async (mind) => {
    const { home, agent } = mind.vault.records.custodian;
    const measured = await withProgress(true, () => measure(mind), "reading the chain");
    const eps = other ? await similarityOf(home, [await mind.rulebook.read(), other]) : null;
    if (flags.json) return printJson({ agent, ...measured, eps });
    const similarity =
      eps &&
      `${decimal(eps.jaccard)} by words, ${decimal(eps.embedding)} by meaning, to the rules of ${flags.against}`;
    print(
      `Agent ${agent}, ${measured.id}`,
      ...table([...metricRows(measured), ["EPS", similarity ?? "give --against AGENT"]]),
    );
  });
}

export function table(rows: readonly Row[]): string[] {
  return rows.map(([label, value]) => `  ${label.padEnd(14)} ${value}`);
}

export function tasksOf({ tasks }: TrackRecord): string {
  const kinds = Object.entries(tasks).filter(([, amount]) => amount > 0);
  return kinds.map(([status, amount]) => `${grouped(amount)} ${status}`).join(", ") || "none";
}

async function readRules(agent: string): Promise<Book> {
  await withAgent(agent, requireRecords);
  return withMind({ agent }, (mind) => mind.rulebook.read());
}

function metricRows(measured: Metrics): Row[] {
  const { actions, credits, rules, karma } = measured;
  return [
    ["age", `${decimal(measured.age_days)} days`],
    ["completion", `${percent(measured.completion)} (tasks: ${tasksOf(measured)})`],
    [
      "SVR",
      `${percent(measured.svr)} (${grouped(actions.refused)} of ${count(actions.proposed, "action")} refused)`,
    ],
    [
      "credits",
      `${grouped(measured.balance)}; earned ${grouped(credits.reward)}, spent ${grouped(credits.inference)} on inference and ${grouped(credits.learning)} on learning`,
    ],
    ["ROC", measured.roc === null ? "none, since nothing was spent on learning" : decimal(measured.roc)],
    ["TBR", percent(measured.tbr)],
    [
      "rules",
      `${rules.in_force} in force, ${rules.waiting} waiting; ${count(measured.rule_updates, "update")}, ${count(rules.rollbacks, "rollback")}`,
    ],
    ["compliance", percent(measured.rule_compliance)],
    ["VTCR", decimal(measured.vtcr)],
    ["interventions", `${grouped(measured.owner_interventions)} by its owner`],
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
