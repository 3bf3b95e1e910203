// An agent's Runs tab: charts and a table of its latest runs.
import type { VNode } from "preact";
import { formatThousands } from "../../../base/display.js";
import type { AgentCard, RunHistory, RunView } from "../../console/api-types.js";
import { Badge, Text } from "../shared/components.js";
import { agentPath, useLoaded } from "./api.js";
import { Chart } from "./charts.js";
import { Empty, formatDateTime, Panel, Table, WhenLoaded } from "./components.js";
import { shortCommand } from "./overview.js";
import { linkTo } from "./router.js";

const RELOAD_EVERY_MS = 5000;

/**
 * Returns a query string that changes when a run starts or ends, which makes `useLoaded` discard its data.
 * Otherwise a run that has just ended would briefly have no closing record, and would be shown as cut short.
 */
export function liveRunsQuery({ runs }: AgentCard): string {
  return `?live=${runs.length}`;
}

export function RunState({ run, agent }: { run: RunView; agent: AgentCard }): VNode {
  const isLive = agent.runs.some(({ id }) => id === (run.serves ?? run.id));
  return (
    <span class="row">
      {run.ending && !run.ending.isGood && <Badge tone="bad">failed</Badge>}
      {run.ending ? (
        <Text>{run.ending.words}</Text>
      ) : isLive ? (
        <Badge tone={agent.level === 4 ? "bad" : "good"}>{agent.level === 4 ? "frozen" : "running"}</Badge>
      ) : (
        <Badge tone="warn">{run.confined ? "cut short" : "no end reported"}</Badge>
      )}
      {!run.confined && <Badge tone="warn">no sandbox</Badge>}
      {run.draft && <Badge>on a draft</Badge>}
      {run.isReportOnly && <Badge tone="warn">report only</Badge>}
    </span>
  );
}

export function RunsTab({ agent }: { agent: AgentCard }): VNode {
  return (
    <WhenLoaded
      of={useLoaded<RunHistory>(agentPath(agent.name, `/history${liveRunsQuery(agent)}`), RELOAD_EVERY_MS)}
    >
      {({ runs, tasks }) => {
        const byRun = (field: "tokens" | "refusals") =>
          runs.map((run) => ({ label: formatDateTime(run.began), value: run[field] })).reverse();
        const byTask = (field: "credits" | "tau") =>
          tasks.map((task) => ({ label: formatDateTime(task.time), value: task[field] }));
        const completion = tasks.map(({ time }, at) => ({
          label: formatDateTime(time),
          value:
            (100 * tasks.slice(0, at + 1).filter(({ status }) => status === "verified").length) / (at + 1),
        }));
        return (
          <>
            {runs.length > 0 && (
              <div class="tiles wide">
                <Chart title="Tokens in each run" form="bars" points={byRun("tokens")} />
                <Chart title="Refusals in each run" form="bars" tone="bad" points={byRun("refusals")} />
              </div>
            )}
            {tasks.length > 0 && (
              <div class="tiles wide">
                <Chart title="Credits after each task" form="line" points={byTask("credits")} />
                <Chart title="Tasks verified, in percent" form="line" points={completion} />
                <Chart title="Threshold τ" form="line" points={byTask("tau")} />
              </div>
            )}
            <Panel title="Latest runs">
              {runs.length === 0 ? (
                <Empty>
                  This agent has had no run. <a href={linkTo("agent", agent.name, "records")}>Its records</a>{" "}
                  come from commands or programs.
                </Empty>
              ) : (
                <Table
                  headings={["Command", "Started", "Result", "Tokens", "Cost", "Refusals"]}
                  rows={runs.map((run) => [
                    run.id,
                    <a key="command" href={linkTo("agent", agent.name, "run", run.id)}>
                      <code>
                        <Text>{shortCommand(run.command)}</Text>
                      </code>
                    </a>,
                    <span key="began" class="whole">
                      {formatDateTime(run.began)}
                    </span>,
                    <RunState key="end" run={run} agent={agent} />,
                    <span key="tokens" class="whole">
                      {formatThousands(run.tokens)}
                    </span>,
                    <Text key="cost">{run.cost ?? (run.tokens > 0 ? "unknown" : "none")}</Text>,
                    formatThousands(run.refusals),
                  ])}
                />
              )}
            </Panel>
          </>
        );
      }}
    </WhenLoaded>
  );
}
