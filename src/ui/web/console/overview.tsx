// The console's first screen: whatever needs the operator's attention, then the list of agents.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, formatThousands } from "../../../base/display.js";
import { levelName } from "../../../record/events.js";
import type { AgentCard, ConsoleOverview } from "../../console/api-types.js";
import { Text, type Tone } from "../shared/components.js";
import { HeldCalls } from "./approval.js";
import { ChainBadge, Empty, LevelBadge, Panel, Table, toneOfLevel, toSentence } from "./components.js";
import { countWaitingDrafts, WaitingDrafts } from "./drafts.js";
import { ContainButton, ReleaseButton } from "./levels.js";
import { linkTo } from "./router.js";

const AGENTS_SHOWN = 100;
const CONCERNS_SHOWN = 30;
const ALL_CHAINS = [
  ["verified", " Every chain verifies."],
  ["received", " Every record was verified as it arrived."],
] as const;

/** A problem with an agent that the operator should look at. */
export interface Concern {
  readonly agent: AgentCard;
  readonly tone: Tone;
  readonly words: string;
  readonly isReleasable?: boolean;
}

export function agentConcerns(agent: AgentCard): Concern[] {
  const { chain, level, cause, remedy } = agent;
  const words = `${toSentence(`it is at ${levelName(level ?? 0)}: ${cause}`)}${remedy ? ` ${toSentence(remedy)}` : ""}`;
  return [
    ...(chain.state === "broken"
      ? [{ agent, tone: "bad", words: `Its chain does not verify. ${chain.detail}` } as const]
      : []),
    ...(level ? [{ agent, tone: toneOfLevel(level), words, isReleasable: !remedy }] : []),
    ...agent.concerns.map((each) => ({ agent, tone: "warn", words: each }) as const),
  ];
}

/** Lists the concerns of all agents, except containments that a listed fleet hold already explains. */
function allConcerns({ agents }: ConsoleOverview): Concern[] {
  const isListed = ({ agent, isReleasable }: Concern): boolean =>
    isReleasable === true && agent.isHeld === true;
  return agents.flatMap(agentConcerns).filter((concern) => !isListed(concern));
}

/** Counts the items that need the operator's attention. */
export function countPending(overview: ConsoleOverview): number {
  return (
    overview.approvals.length +
    overview.moreApprovals +
    overview.holds.length +
    allConcerns(overview).length +
    overview.agents.reduce((sum, agent) => sum + countWaitingDrafts(agent), 0)
  );
}

export function OverviewPage({ overview }: { overview: ConsoleOverview }): VNode {
  const { agents, approvals, holds, canAct, moreApprovals } = overview;
  const [needs, concerns] = [countPending(overview), allConcerns(overview)];
  const running = agents.filter(({ runs }) => runs.length > 0).length;
  const isChecking = agents.some(({ chain }) => chain.state === "checking");
  const [, allChains = ""] =
    ALL_CHAINS.find(([state]) => agents.every(({ chain }) => chain.state === state)) ?? [];
  const chains = isChecking ? " Chains are being verified." : allChains;
  return (
    <>
      <div>
        <h1>
          {needs === 0
            ? `Nothing needs your attention${isChecking ? " so far" : ""}`
            : `${count(needs, "item")} need${needs === 1 ? "s" : ""} your attention`}
        </h1>
        {agents.length > 0 && (
          <p class="quiet">{`${count(agents.length, "agent")}, ${running === 0 ? "none" : formatThousands(running)} running.${chains}`}</p>
        )}
      </div>
      <section class="stack" hidden={needs === 0}>
        <h2 class="unseen">Needs your attention</h2>
        <HeldCalls calls={approvals} />
        {moreApprovals > 0 && (
          <p class="notice warn">{count(moreApprovals, "more call")} will show as you answer these.</p>
        )}
        {holds.map(({ target, words }) => (
          <div key={target} class="notice bad row apart">
            <Text>{toSentence(`operator ${words}`)}</Text>
            {canAct && <ReleaseButton target={target} name={target === "*" ? "every agent" : target} />}
          </div>
        ))}
        {concerns.slice(0, CONCERNS_SHOWN).map(({ agent: { name }, tone, words, isReleasable }) => (
          <div key={`${name} ${words}`} class={`notice ${tone} row apart`}>
            <p class="grow">
              <a href={linkTo("agent", name)}>
                <Text>{name}</Text>
              </a>
              {": "}
              <Text>{words}</Text>
            </p>
            {canAct && isReleasable && <ReleaseButton target={name} name={name} />}
          </div>
        ))}
        {concerns.length > CONCERNS_SHOWN && (
          <p class="quiet">And {count(concerns.length - CONCERNS_SHOWN, "other")}.</p>
        )}
        {agents.map((agent) => (
          <WaitingDrafts key={agent.name} agent={agent} isNamed />
        ))}
      </section>
      <Agents overview={overview} />
    </>
  );
}

function Agents({ overview: { agents, scope, canAct } }: { overview: ConsoleOverview }): VNode {
  const [search, setSearch] = useState("");
  const found = agents
    .filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()))
    .sort((a, b) => b.runs.length - a.runs.length);
  const aside = (
    <div class="row">
      {agents.length > 10 && (
        <input
          type="search"
          aria-label="Find an agent"
          placeholder="Find an agent"
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      )}
      {scope === "fleet" && canAct && (
        <ContainButton target="*" name="every agent" label="Contain every agent…" />
      )}
    </div>
  );
  return (
    <Panel title="Agents" aside={aside}>
      {agents.length === 0 ? (
        <Empty>
          No agent has records yet. {scope === "local" ? "Start one with" : "Invite a machine with"}{" "}
          <code>{scope === "local" ? "lorica run -- COMMAND" : "lorica fleet invite warden NAME"}</code>
        </Empty>
      ) : (
        <Table
          headings={["Agent", "Level", "Running", "Budget", "Chain"]}
          rows={found.slice(0, AGENTS_SHOWN).map((agent) => [
            agent.name,
            <a key="name" href={linkTo("agent", agent.name)}>
              <b>
                <Text>{agent.name}</Text>
              </b>
            </a>,
            <LevelBadge key="level" level={agent.level} />,
            <Running key="runs" agent={agent} />,
            <Budget key="budget" budget={agent.budget} />,
            <span key="chain" class="row">
              <ChainBadge chain={agent.chain} />{" "}
              <span class="quiet small whole">{count(agent.size, "record")}</span>
            </span>,
          ])}
        />
      )}
      {found.length > AGENTS_SHOWN && (
        <p class="quiet">And {count(found.length - AGENTS_SHOWN, "other")}; search for one by name.</p>
      )}
    </Panel>
  );
}

function Running({ agent: { name, runs } }: { agent: AgentCard }): VNode {
  if (runs.length === 0) return <span class="quiet">nothing</span>;
  return (
    <>
      {runs.map(({ id, command, confined }) => (
        <p key={id}>
          <a href={linkTo("agent", name, "run", id)}>
            <code>
              <Text>{shortCommand(command)}</Text>
            </code>
          </a>
          {!confined && <span class="quiet small"> with no sandbox</span>}
        </p>
      ))}
    </>
  );
}

export function shortCommand(command: string, charactersMax = 48): string {
  return command.length > charactersMax ? `${command.slice(0, charactersMax)}…` : command || "(no command)";
}

function Budget({ budget }: { budget: AgentCard["budget"] }): VNode {
  if (!budget) return <span class="quiet">–</span>;
  return (
    <div class="small">
      {budget.share !== null && (
        <progress
          class={budget.share < 0.9 ? "" : "spent"}
          value={budget.share}
          aria-label="Share of its budget that is used"
        />
      )}
      <p class="quiet">{budget.words}</p>
    </div>
  );
}
