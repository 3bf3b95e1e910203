import type { VNode } from "preact";
import { shortId } from "../../../record/describe/phrases.js";
import type { AgentCard, Overview, RunSummary } from "../../console/model.js";
import { Text } from "../shared/parts.js";
import { useAct } from "./acts.js";
import { agentPath, post, useLoaded } from "./api.js";
import { Approvals } from "./approval.js";
import { FileChanges } from "./changes.js";
import { concernsOf, shortCommand } from "./front.js";
import { asOf, RunState, Runs } from "./history.js";
import { Contain, Release } from "./levels.js";
import { Memory } from "./memory.js";
import { Learning } from "./mind.js";
import { Awaited, ChainBadge, LevelBadge, momentOf } from "./pieces.js";
import { linkTo } from "./places.js";
import { Society } from "./society.js";
import { Timeline } from "./timeline.js";

const RELOAD_EVERY_MS = 2000;
const TABS = { runs: "Runs", records: "Records" };
const LOCAL_TABS = { learning: "Learning", memory: "Memory", society: "Society" };

interface Props {
  readonly overview: Overview;
  readonly agent: AgentCard;
  /** The parts of the address after the agent's name. */
  readonly place: readonly string[];
}

export function AgentPage({ overview, agent, place }: Props): VNode {
  const [tab = "runs", part] = place;
  const { name } = agent;
  if (tab === "run" && part)
    return <RunPage key={part} overview={overview} agent={agent} place={place.slice(1)} />;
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
      <Needs overview={overview} agent={agent} />
      <Tabs
        tabs={{ ...TABS, ...(overview.scope === "local" && LOCAL_TABS) }}
        current={tab}
        base={["agent", name]}
      />
      {tab === "runs" && <Runs agent={agent} />}
      {tab === "records" && (
        <Timeline
          key={part}
          agent={name}
          isLive={agent.runs.length > 0}
          at={part ? Number(part) : undefined}
        />
      )}
      {tab === "learning" && <Learning agent={name} />}
      {tab === "memory" && <Memory agent={name} />}
      {tab === "society" && <Society agent={name} />}
    </>
  );
}

function RunPage({ overview, agent, place: [id = "", tab = "timeline"] }: Props): VNode {
  const { name } = agent;
  const loaded = useLoaded<RunSummary>(
    agentPath(name, `/runs/${encodeURIComponent(id)}${asOf(agent)}`),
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
              <Text>{`Began ${momentOf(loaded.value.began)}, in ${loaded.value.workspace}, under policy ${shortId(loaded.value.policy)}`}</Text>
            </div>
          )}
        </div>
        <Controls overview={overview} agent={agent} />
      </div>
      <Needs overview={overview} agent={agent} />
      <Tabs
        tabs={{ timeline: "Timeline", changes: "Changed files" }}
        current={tab}
        base={["agent", name, "run", id]}
      />
      {loaded.failure && !loaded.value ? (
        <Awaited of={loaded}>{() => null}</Awaited>
      ) : tab === "changes" ? (
        <FileChanges key={isLive} agent={name} run={id} isLive={isLive} />
      ) : (
        <Timeline agent={name} run={id} isLive={isLive} />
      )}
    </>
  );
}

function Controls({ overview, agent: { name, level, chain, cure } }: Omit<Props, "place">): VNode {
  return (
    <div class="row">
      <ChainBadge chain={chain} />
      <LevelBadge level={level} />
      {overview.canAct && <Contain target={name} name={name} />}
      {overview.canAct && level !== 0 && !cure && <Release target={name} name={name} />}
    </div>
  );
}

function Needs({ overview, agent }: Omit<Props, "place">): VNode {
  const [concerns, calls] = [
    concernsOf(agent),
    overview.approvals.filter((call) => call.agent === agent.name),
  ];
  return (
    <section class="stack" hidden={concerns.length + calls.length === 0}>
      <h2 class="unseen">What needs you</h2>
      <Approvals calls={calls} />
      {concerns.map(({ tone, words }) => (
        <p key={words} class={`notice ${tone}`}>
          <Text>{words}</Text>
        </p>
      ))}
    </section>
  );
}

function VerifyNow({ agent }: { agent: string }): VNode {
  const { isBusy, act } = useAct();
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
