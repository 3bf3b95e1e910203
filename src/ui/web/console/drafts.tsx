// An agent's Drafts tab, and the notice that drafts are waiting.
import type { VNode } from "preact";
import { count, formatBytes } from "../../../base/display.js";
import { shortId } from "../../../record/describe/phrases.js";
import type { AgentCard, DraftView } from "../../console/api-types.js";
import { Badge, Text } from "../shared/components.js";
import { agentPath, useLoaded } from "./api.js";
import { Empty, formatDateTime, Panel, Table, WhenLoaded } from "./components.js";
import { linkTo } from "./router.js";

type Drafts = NonNullable<AgentCard["drafts"]>;

const STATE_BADGES = {
  running: ["good", "in use by a run"],
  waiting: ["warn", "waiting for review"],
  interrupted: ["bad", "partly applied"],
  applied: ["plain", "applied"],
  finished: ["good", "fully applied"],
  damaged: ["bad", "damaged"],
} as const;

export function DraftBadge({ state }: Pick<DraftView, "state">): VNode {
  const [tone, words] = STATE_BADGES[state];
  return <Badge tone={tone}>{words}</Badge>;
}

/** Counts the drafts that need the operator. */
export function countWaitingDrafts({ drafts }: AgentCard): number {
  return drafts?.filter(({ state }) => state !== "running" && state !== "applied").length ?? 0;
}

/** `isNamed` puts the agent's name first, for a page that shows several agents. */
export function WaitingDrafts({ agent, isNamed }: { agent: AgentCard; isNamed?: boolean }): VNode | null {
  const waiting = countWaitingDrafts(agent);
  if (waiting === 0) return null;
  return (
    <p class="notice warn">
      {isNamed && <Text>{`${agent.name}: `}</Text>}
      <a href={linkTo("agent", agent.name, "drafts")}>
        {`${count(waiting, "draft")} ${waiting === 1 ? "waits" : "wait"} for your review`}
      </a>
    </p>
  );
}

export function DraftsElsewhere(): VNode {
  return (
    <Empty>
      Drafts are only available on the agent’s machine. Run <code>lorica console</code> there.
    </Empty>
  );
}

export function DraftsTab({ agent: { name, drafts } }: { agent: AgentCard }): VNode {
  return (
    <Panel title="Drafts">
      {!drafts ? (
        <DraftsElsewhere />
      ) : drafts.length === 0 ? (
        <Empty>
          No draft is waiting. Start one with <code>lorica run --draft -- COMMAND</code>
        </Empty>
      ) : drafts.some(({ state, bytes }) => bytes === null && state !== "running") ? (
        <MeasuredDrafts key={JSON.stringify(drafts)} agent={name} drafts={drafts} />
      ) : (
        <DraftTable agent={name} drafts={drafts} />
      )}
    </Panel>
  );
}

/** The overview lacks the size of a draft whose run was cut short, because measuring it is slow. */
function MeasuredDrafts({ agent, drafts }: { agent: string; drafts: Drafts }): VNode {
  const loaded = useLoaded<Drafts>(agentPath(agent, "/drafts"));
  return (
    <WhenLoaded of={{ value: drafts, ...loaded }}>
      {(value = drafts) => <DraftTable agent={agent} drafts={value} />}
    </WhenLoaded>
  );
}

function DraftTable({ agent, drafts }: { agent: string; drafts: Drafts }): VNode {
  return (
    <Table
      headings={["Draft", "State", "Size", "Last run", "Project"]}
      rows={drafts.map(({ id, state, bytes, worked, workspace }) => [
        id,
        <a key="id" href={linkTo("agent", agent, "draft", id)}>
          <code>
            <Text>{shortId(id)}</Text>
          </code>
        </a>,
        <DraftBadge key="state" state={state} />,
        <span key="size" class="whole">
          {bytes === null ? "–" : formatBytes(bytes)}
        </span>,
        <span key="worked" class="whole">
          {worked ? formatDateTime(worked) : "–"}
        </span>,
        <Text key="project">{workspace ?? "–"}</Text>,
      ])}
    />
  );
}
