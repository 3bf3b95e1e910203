import type { VNode } from "preact";
import { count, grouped } from "../../../base/words.js";
import type { MindView } from "../../console/model.js";
import { Badge, Text } from "../shared/parts.js";
import { agentPath, useLoaded } from "./api.js";
import { Chart } from "./charts.js";
import { RecordLink } from "./memory.js";
import { Awaited, Empty, Panel } from "./pieces.js";
import { VaultSwitch } from "./vault.js";

const RELOAD_EVERY_MS = 30_000;
const STATUSES = {
  active: ["good", "in force"],
  trial: ["plain", "on trial"],
  candidate: ["plain", "waits for a trial"],
  suspect: ["warn", "needs review"],
} as const;

const percent = (share: number | null | undefined): string =>
  typeof share === "number" ? `${Math.round(100 * share)}%` : "–";
const decimal = (value: number | null | undefined): string => value?.toFixed(2) ?? "–";

export function Learning({ agent }: { agent: string }): VNode {
  return (
    <Awaited of={useLoaded<MindView>(agentPath(agent, "/mind"), RELOAD_EVERY_MS)}>
      {({ metrics, rules, openedBy }) => (
        <>
          <dl class="tiles">
            {figuresOf(metrics).map(([name, value, note]) => (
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
            aside={<VaultSwitch agent={agent} openedBy={openedBy} isOpen={rules !== null} />}
          >
            {rules === null && <Empty>Rules lie in the agent’s vault, and show once you open it.</Empty>}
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
    </Awaited>
  );
}

function figuresOf(metrics: MindView["metrics"]): [name: string, value: string, note: string][] {
  const { actions, tasks, credits, rules } = metrics;
  const ofRules = rules ? undefined : "needs the vault";
  return [
    ["Completion", percent(metrics.completion), `${count(tasks.verified, "task")} verified`],
    [
      "Refused (SVR)",
      percent(metrics.svr),
      `${grouped(actions.refused)} of ${count(actions.proposed, "action")}`,
    ],
    ["Credits", grouped(metrics.balance), `${grouped(credits.reward)} earned`],
    ["Return on learning (ROC)", decimal(metrics.roc), `${grouped(credits.learning)} spent on it`],
    ["Bankrupt (TBR)", percent(metrics.tbr), "of the agents with tasks"],
    ["Rules kept", percent(metrics.rule_compliance), ofRules ?? `${rules?.in_force} in force`],
    ["Compaction (VTCR)", decimal(metrics.vtcr), ofRules ?? "whole over told"],
    ["Drift", decimal(metrics.drift), "in its choice of tools"],
    ["Interventions", grouped(metrics.owner_interventions), "by its owner"],
    ["Age", decimal(metrics.age_days), "days"],
  ];
}
