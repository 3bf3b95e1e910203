// An agent's Learning tab: its metrics, and its learned rules once the vault is open.
import type { VNode } from "preact";
import { count, formatThousands } from "../../../base/display.js";
import type { LearningView } from "../../console/api-types.js";
import { Badge, Text } from "../shared/components.js";
import { agentPath, useLoaded } from "./api.js";
import { Chart } from "./charts.js";
import { Empty, Panel, WhenLoaded } from "./components.js";
import { RecordLink } from "./memory.js";
import { VaultButton } from "./vault.js";

const RELOAD_EVERY_MS = 30_000;
const STATUSES = {
  active: ["good", "in force"],
  trial: ["plain", "on trial"],
  candidate: ["plain", "awaiting trial"],
  suspect: ["warn", "needs review"],
} as const;

const percent = (share: number | null | undefined): string =>
  typeof share === "number" ? `${Math.round(100 * share)}%` : "–";
const decimal = (value: number | null | undefined): string => value?.toFixed(2) ?? "–";

export function LearningTab({ agent }: { agent: string }): VNode {
  return (
    <WhenLoaded of={useLoaded<LearningView>(agentPath(agent, "/mind"), RELOAD_EVERY_MS)}>
      {({ metrics, rules, openedBy }) => (
        <>
          <dl class="tiles">
            {metricTiles(metrics).map(([name, value, note]) => (
              <div key={name} class="card figure">
                <dt class="small">{name}</dt>
                <dd>{value}</dd>
                <dd class="quiet small">{note}</dd>
              </div>
            ))}
          </dl>
          {metrics.karma.length > 1 && (
            <Chart
              title="Karma by generation"
              form="line"
              points={metrics.karma.map((value, at) => ({ label: `generation ${at + 1}`, value }))}
            />
          )}
          <Panel
            title="Learned rules"
            aside={<VaultButton agent={agent} openedBy={openedBy} isOpen={rules !== null} />}
          >
            {rules === null && <Empty>Rules are stored in the agent’s vault. Open it to see them.</Empty>}
            {rules?.length === 0 && (
              <Empty>It has learned no rule yet. Rules come from refusals, errors, mentors and you.</Empty>
            )}
            {rules?.map(({ id, text, origin, status, helped, harmed, broken, evidence }) => (
              <article key={id} class="stack rule">
                <p>
                  <Badge tone={STATUSES[status][0]}>{STATUSES[status][1]}</Badge> <Text>{text}</Text>
                </p>
                <p class="quiet small">{`From the ${origin}. Helped ${helped}, harmed ${harmed}, broken ${broken}.`}</p>
                {evidence.map((item) =>
                  typeof item === "string" ? (
                    <Text key={item}>{item}</Text>
                  ) : (
                    <RecordLink key={item.sequence} agent={agent} row={item} />
                  ),
                )}
              </article>
            ))}
          </Panel>
        </>
      )}
    </WhenLoaded>
  );
}

function metricTiles(metrics: LearningView["metrics"]): [name: string, value: string, note: string][] {
  const { actions, tasks, credits, rules } = metrics;
  const lockedNote = rules ? undefined : "open the vault to see this";
  return [
    ["Completion", percent(metrics.completion), `${count(tasks.verified, "task")} verified`],
    [
      "Refused (SVR)",
      percent(metrics.svr),
      `${formatThousands(actions.refused)} of ${count(actions.proposed, "action")}`,
    ],
    ["Credits", formatThousands(metrics.balance), `${formatThousands(credits.reward)} earned`],
    ["Return on learning (ROC)", decimal(metrics.roc), `${formatThousands(credits.learning)} spent on it`],
    ["Bankrupt (TBR)", percent(metrics.tbr), "of the agents with tasks"],
    ["Rules followed", percent(metrics.rule_compliance), lockedNote ?? `${rules?.in_force} in force`],
    ["Compaction (VTCR)", decimal(metrics.vtcr), lockedNote ?? "full size over compacted size"],
    ["Drift", decimal(metrics.drift), "in its choice of tools"],
    ["Interventions", formatThousands(metrics.owner_interventions), "by its owner"],
    ["Age", decimal(metrics.age_days), "days"],
  ];
}
