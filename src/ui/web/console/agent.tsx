// The page of one agent and the page of one run, each with its tabs.
import type { VNode } from "preact";
import { shortId } from "../../../record/describe/phrases.js";
import type { AgentCard, ConsoleOverview, RunView } from "../../console/api-types.js";
import { Text } from "../shared/components.js";
import { useAction } from "./actions.js";
import { agentPath, post, useLoaded } from "./api.js";
import { HeldCalls } from "./approval.js";
import { FileChanges } from "./changes.js";
import { ChainBadge, formatDateTime, LevelBadge, WhenLoaded } from "./components.js";
import { DraftPage } from "./draft.js";
import { DraftsTab, WaitingDrafts } from "./drafts.js";
import { liveRunsQuery, RunState, RunsTab } from "./history.js";
import { LearningTab } from "./learning.js";
import { ContainButton, ReleaseButton } from "./levels.js";
import { MemoryTab } from "./memory.js";
import { agentConcerns, shortCommand } from "./overview.js";
import { linkTo } from "./router.js";
import { SocietyTab } from "./society.js";
import { Timeline } from "./timeline.js";

const RELOAD_EVERY_MS = 2000;
const TABS = { runs: "Runs", drafts: "Drafts", records: "Records" };
const LOCAL_TABS = { learning: "Learning", memory: "Memory", society: "Society" };

interface Props {
  readonly overview: ConsoleOverview;
  readonly agent: AgentCard;
  /** The segments of the URL after the agent's name. */
  readonly route: readonly string[];
}

export function AgentPage({ overview, agent, route }: Props): VNode {
  const [tab = "runs", part] = route;
  const { name } = agent;
  if (tab === "run" && part)
    return <RunPage key={part} overview={overview} agent={agent} route={route.slice(1)} />;
  if (tab === "draft" && part)
    return (
      <DraftPage
        key={part}
        agent={agent}
        id={part}
        alerts={<AgentAlerts overview={overview} agent={agent} />}
      />
    );
  return (
    <>
      <div class="row apart">
        <div>
          <h1>
            <Text>{name}</Text>
          </h1>
          <p class="quiet small">
            <Text>{agent.chain.state === "broken" ? "" : agent.chain.detail}</Text>{" "}
            {overview.scope === "local" && <VerifyNow agent={name} />}
          </p>
        </div>
        <Controls overview={overview} agent={agent} />
      </div>
      <AgentAlerts overview={overview} agent={agent} />
      {tab !== "drafts" && <WaitingDrafts agent={agent} />}
      <Tabs
        tabs={{ ...TABS, ...(overview.scope === "local" && LOCAL_TABS) }}
        current={tab}
        base={["agent", name]}
      />
      {tab === "runs" && <RunsTab agent={agent} />}
      {tab === "drafts" && <DraftsTab agent={agent} />}
      {tab === "records" && (
        <Timeline
          key={part}
          agent={name}
          isLive={agent.runs.length > 0}
          at={part ? Number(part) : undefined}
        />
      )}
      {tab === "learning" && <LearningTab agent={name} />}
      {tab === "memory" && <MemoryTab agent={name} />}
      {tab === "society" && <SocietyTab agent={name} />}
    </>
  );
}

function RunPage({ overview, agent, route: [id = "", tab = "timeline"] }: Props): VNode {
  const { name } = agent;
  const loaded = useLoaded<RunView>(
    agentPath(name, `/runs/${encodeURIComponent(id)}${liveRunsQuery(agent)}`),
    RELOAD_EVERY_MS,
  );
  const isLive = agent.runs.some((run) => run.id === (loaded.value?.serves ?? id));
  return (
    <>
      <div class="row apart">
        <div class="grow">
          <h1 class="command">
            <Text>{shortCommand(loaded.value?.command ?? `Run ${shortId(id)}`, 90)}</Text>
          </h1>
          {loaded.value && (
            <div class="row quiet small">
              <RunState run={loaded.value} agent={agent} />
              <Text>{`Started ${formatDateTime(loaded.value.began)}, in ${loaded.value.draft ? "a copy of " : ""}${loaded.value.workspace}, under policy ${shortId(loaded.value.policy)}`}</Text>
            </div>
          )}
        </div>
        <Controls overview={overview} agent={agent} />
      </div>
      <AgentAlerts overview={overview} agent={agent} />
      <Tabs
        tabs={{ timeline: "Timeline", changes: "Changed files" }}
        current={tab}
        base={["agent", name, "run", id]}
      />
      {loaded.failure && !loaded.value ? (
        <WhenLoaded of={loaded}>{() => null}</WhenLoaded>
      ) : tab === "changes" ? (
        <FileChanges key={isLive} agent={name} run={id} isLive={isLive} />
      ) : (
        <Timeline agent={name} run={id} isLive={isLive} />
      )}
    </>
  );
}

function Controls({ overview, agent: { name, level, chain, remedy } }: Omit<Props, "route">): VNode {
  return (
    <div class="row">
      <ChainBadge chain={chain} />
      <LevelBadge level={level} />
      {overview.canAct && <ContainButton target={name} name={name} />}
      {overview.canAct && level !== 0 && !remedy && <ReleaseButton target={name} name={name} />}
    </div>
  );
}

function AgentAlerts({ overview, agent }: Omit<Props, "route">): VNode {
  const [concerns, calls] = [
    agentConcerns(agent),
    overview.approvals.filter((call) => call.agent === agent.name),
  ];
  return (
    <section class="stack" hidden={concerns.length + calls.length === 0}>
      <h2 class="unseen">Needs your attention</h2>
      <HeldCalls calls={calls} />
      {concerns.map(({ tone, words }) => (
        <p key={words} class={`notice ${tone}`}>
          <Text>{words}</Text>
        </p>
      ))}
    </section>
  );
}

function VerifyNow({ agent }: { agent: string }): VNode {
  const { isBusy, act } = useAction();
  return (
    <button
      type="button"
      class="link"
      disabled={isBusy}
      onClick={() => act(() => post(agentPath(agent, "/verify")))}
    >
      Verify now
    </button>
  );
}

function Tabs({
  tabs,
  current,
  base,
}: {
  tabs: Record<string, string>;
  current: string;
  base: readonly string[];
}): VNode {
  return (
    <nav class="tabs" aria-label="Views">
      {Object.entries(tabs).map(([key, label]) => (
        <a key={key} href={linkTo(...base, key)} aria-current={key === current ? "page" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}
