// The page of one draft. It never reloads by itself while it lists files, so the operator acts on what they read.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, formatBytes } from "../../../base/display.js";
import { shortId } from "../../../record/describe/phrases.js";
import type { FileGroup } from "../../../warden/drafts/listing.js";
import type { AgentCard, ApplyView, DraftFilesView, DraftView } from "../../console/api-types.js";
import { Text } from "../shared/components.js";
import { ConfirmButton } from "./actions.js";
import { agentPath, get, post, useRequest } from "./api.js";
import { Undo } from "./changes.js";
import { Empty, Lines, Panel, toSentence, Unshown, WhenLoaded } from "./components.js";
import {
  ApplyEverything,
  ApplyPreview,
  ApplyTicked,
  ApplyToBranch,
  FinishApply,
  LastApply,
} from "./draft-apply.js";
import { DraftFiles } from "./draft-files.js";
import { DraftBadge, DraftsElsewhere } from "./drafts.js";
import { linkTo } from "./router.js";
import { listTicked, type Ticks } from "./ticks.js";

const RUNS_LINKED = 5;
const LARGE_DRAFT_FILES = 2000;

/** `alerts` are the agent's held calls and concerns. */
export function DraftPage({ agent, id, alerts }: { agent: AgentCard; id: string; alerts: VNode }): VNode {
  // Each reload makes a new object, which discards the loaded draft and its ticks.
  const [load, setLoad] = useState<{ lastApply?: ApplyView }>({});
  const path = agentPath(agent.name, `/drafts/${encodeURIComponent(id)}`);
  const loaded = useRequest(async () => (agent.drafts ? get<DraftView>(path) : undefined), load);
  const draft = loaded.value;
  const now = agent.drafts?.find((each) => each.id === draft?.id);
  const isStale =
    draft &&
    now &&
    (now.runs.length > draft.runs.length || (draft.state === "running" && now.state !== "running"));
  return (
    <>
      <div class="row apart">
        <div class="grow">
          <h1>
            <Text>{`Draft ${shortId(draft?.id ?? id)}`}</Text>
          </h1>
          {draft && <DraftFacts agent={agent.name} draft={draft} />}
        </div>
        {agent.drafts && (
          <button type="button" onClick={() => setLoad({})}>
            Reload
          </button>
        )}
      </div>
      {alerts}
      {isStale && (
        <p class="notice warn" role="status">
          A run has worked on this draft since this page was loaded. Reload it, and review it again.
        </p>
      )}
      {load.lastApply && <LastApply result={load.lastApply} />}
      {agent.drafts ? (
        <WhenLoaded of={loaded}>
          {(value) => value && <Review agent={agent.name} path={path} draft={value} reload={setLoad} />}
        </WhenLoaded>
      ) : (
        <DraftsElsewhere />
      )}
    </>
  );
}

function DraftFacts({
  agent,
  draft: { state, bytes, workspace, runs },
}: {
  agent: string;
  draft: DraftView;
}): VNode {
  return (
    <div class="row quiet small">
      <DraftBadge state={state} />
      <Text>{`A copy of ${workspace}${bytes === null ? "" : `, ${formatBytes(bytes)} on disk`}.`}</Text>
      {runs.length > RUNS_LINKED ? `The latest of its ${count(runs.length, "run")}:` : "Made by"}
      {runs.slice(-RUNS_LINKED).map((run) => (
        <a key={run} href={linkTo("agent", agent, "run", run)}>
          <Text>{`run ${shortId(run)}`}</Text>
        </a>
      ))}
    </div>
  );
}

interface ReviewProps {
  readonly agent: string;
  readonly path: string;
  readonly draft: DraftView;
  reload(next: { lastApply?: ApplyView }): void;
}

function Review({ agent, path, draft, reload }: ReviewProps): VNode {
  const [ticks, setTicks] = useState<Record<FileGroup, Ticks>>({ changed: [], protected: [], ignored: [] });
  const { state, files, problem, stamp } = draft;
  if (state === "running")
    return <Empty>A run is working on this draft. You can review it when that has ended.</Empty>;

  const listed = Object.values(files?.groups ?? {}).reduce((sum, { total }) => sum + total, 0);
  const isEmpty = listed === 0 && !files?.history.total;
  const target = files && {
    path,
    fingerprint: files.fingerprint,
    isLarge: listed > LARGE_DRAFT_FILES,
    onApplied: (lastApply: ApplyView) => reload({ lastApply }),
  };
  const canApply = state !== "interrupted" && !(isEmpty && state === "finished");
  const group = ({ fingerprint, groups }: DraftFilesView, name: FileGroup, help?: string): VNode => (
    <DraftFiles
      {...{ path, fingerprint, group: name, files: groups[name], ticks: ticks[name] }}
      title={count(groups[name].total, `${name} file`)}
      onTicks={canApply ? (next) => setTicks({ ...ticks, [name]: next }) : undefined}
    >
      {help}
    </DraftFiles>
  );
  return (
    <>
      {problem && (
        <p class="notice bad" role="alert">
          <Text>{toSentence(problem)}</Text>
        </p>
      )}
      {state === "interrupted" && (
        <p class="notice bad">An apply was cut short. Finish it or undo it before you do anything else.</p>
      )}
      <div class="row actions">
        {target && canApply && (
          <>
            <ApplyEverything target={target} ignored={files.groups.ignored.total} />
            <ApplyTicked target={target} picked={{ ...ticks, protected: listTicked(ticks.protected) }} />
            <ApplyToBranch target={target} />
          </>
        )}
        {target && state === "interrupted" && <FinishApply target={target} />}
        {draft.canUndo && (
          <Undo path={`${path}/undo`} subject="the last apply" body={{ stamp }} onUndone={() => reload({})} />
        )}
        {state !== "interrupted" && <Discard agent={agent} path={path} draft={draft} />}
      </div>
      {target && canApply && <ApplyPreview target={target} />}
      {files && (
        <>
          {isEmpty && <Empty>This draft has no file or commit left to apply.</Empty>}
          <Lines of={{ ...files.notes, first: files.notes.first.map(toSentence) }} />
          <History history={files.history} />
          {group(files, "changed")}
          {group(
            files,
            "protected",
            "These could run outside the sandbox, or weaken a later one. Each lands only if you tick it yourself.",
          )}
          {group(files, "ignored", "Git ignores these. They stay in the draft unless you ask for them.")}
        </>
      )}
    </>
  );
}

function History({ history }: Pick<DraftFilesView, "history">): VNode | null {
  if (history.total === 0) return null;
  return (
    <Panel title="Commits and branches">
      {history.first.map(({ text, commits }, at) => (
        <div key={at}>
          <p>
            <Text>{toSentence(text)}</Text>
          </p>
          {commits.length > 0 && (
            <ul class="lines commits">
              {commits.map((commit) => (
                <li key={commit}>
                  <code>
                    <Text>{commit}</Text>
                  </code>
                </li>
              ))}
            </ul>
          )}
        </div>
      ))}
      <Unshown of={history} />
    </Panel>
  );
}

function Discard({ agent, path, draft: { id, stamp, canUndo } }: Omit<ReviewProps, "reload">): VNode {
  async function discard(): Promise<string> {
    await post(`${path}/discard`, { stamp });
    location.hash = linkTo("agent", agent, "drafts");
    return `Discarded draft ${shortId(id)}.`;
  }
  return (
    <ConfirmButton
      label="Discard…"
      isDestructive
      title={`Discard draft ${shortId(id)}`}
      confirm="Discard"
      action={discard}
    >
      <p>
        The draft is deleted permanently, with every file and commit that you have not applied.{" "}
        {canUndo ? "What you applied stays, and can no longer be undone." : "Your project is unchanged."}
      </p>
    </ConfirmButton>
  );
}
