// A run's "Changed files" tab, with its diffs and the Undo button.
import type { VNode } from "preact";
import { count, printable } from "../../../base/display.js";
import { listFirstFew, shortId } from "../../../record/describe/phrases.js";
import type { ChangesView, UndoView } from "../../console/api-types.js";
import { Badge, Facts, Text, visibleLines } from "../shared/components.js";
import { ConfirmButton } from "./actions.js";
import { agentPath, post, useLoaded, useRequest } from "./api.js";
import { Empty, Panel, WhenLoaded } from "./components.js";
import { linkTo } from "./router.js";

/** How many diffs start out expanded. */
const OPEN_FILES = 8;
const NOT_YET_LISTED = "Its changes will be listed when the run ends.";
const TONES: Record<string, "good" | "bad"> = { added: "good", removed: "bad" };
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };

export function FileChanges({ agent, run, isLive }: { agent: string; run: string; isLive: boolean }): VNode {
  const path = agentPath(agent, `/runs/${run}`);
  return (
    <WhenLoaded of={useLoaded<ChangesView>(`${path}/changes`)}>
      {({ files, unshown, hasSnapshot, drafted, isCut }) => (
        <>
          {isCut && (
            <p class="notice warn">
              This run changed more files than are listed or counted here. <code>lorica log --verbose</code>{" "}
              lists all of them.
            </p>
          )}
          {drafted && <DraftedChanges agent={agent} drafted={drafted} isLive={isLive} />}
          {(!drafted || files.length > 0) && (
            <Panel
              title={`${count(files.length + unshown, "path")} changed${drafted ? " outside the draft" : ""}`}
              aside={
                hasSnapshot &&
                !isLive &&
                files.length > 0 && (
                  <Undo
                    path={`${path}/undo`}
                    subject={drafted ? "the changes outside the draft" : "this run"}
                  />
                )
              }
            >
              {files.length === 0 && (
                <Empty>{isLive && !hasSnapshot ? NOT_YET_LISTED : "This run changed no file."}</Empty>
              )}
              {files.length > 0 && !hasSnapshot && (
                <p class="quiet">
                  Diffs and undo are only available on the agent’s machine, for a run started with{" "}
                  <code>--snapshot</code>.
                </p>
              )}
              <FileList files={files} unshown={unshown} />
            </Panel>
          )}
        </>
      )}
    </WhenLoaded>
  );
}

/** The record lists all that the draft had to apply when the run ended, which includes earlier runs' work. */
function DraftedChanges({
  agent,
  drafted: { id, files, unshown },
  isLive,
}: {
  agent: string;
  drafted: NonNullable<ChangesView["drafted"]>;
  isLive: boolean;
}): VNode {
  return (
    <Panel title={`${count(files.length + unshown, "path")} changed in the draft`}>
      <p class="quiet">
        This run worked on{" "}
        <a href={linkTo("agent", agent, "draft", id)}>
          <Text>{`draft ${shortId(id)}`}</Text>
        </a>
        , a copy of the project. Its changes reach the project only when the draft is applied. The draft’s
        page has the diffs, and can undo an apply.
      </p>
      {files.length === 0 && (
        <Empty>{isLive ? NOT_YET_LISTED : "No change to the draft was recorded."}</Empty>
      )}
      <FileList files={files} unshown={unshown} />
    </Panel>
  );
}

function FileList({ files, unshown }: Pick<ChangesView, "files" | "unshown">): VNode {
  return (
    <>
      {files.map(({ name, how, patch }, at) =>
        patch.length === 0 ? (
          <p key={name}>
            <FileTitle name={name} how={how} />
          </p>
        ) : (
          <details key={name} open={at < OPEN_FILES}>
            <summary>
              <FileTitle name={name} how={how} />
            </summary>
            <Patch lines={patch} />
          </details>
        ),
      )}
      {unshown > 0 && (
        <p class="quiet">
          And {count(unshown, "other")}; <code>lorica diff</code> shows all.
        </p>
      )}
    </>
  );
}

export function FileTitle({ name, how }: { name: string; how: string }): VNode {
  return (
    <>
      <Badge tone={TONES[how]}>
        <Text>{how}</Text>
      </Badge>{" "}
      <code class="name">
        <Text>{name}</Text>
      </code>
    </>
  );
}

/** The first line has the file's name. A line feed in that is escaped, or it could pass for a line of the diff. */
export function Patch({ lines }: { lines: readonly string[] }): VNode {
  return (
    <pre class="patch" dir="ltr">
      {lines.map((line, number) => (
        <span key={number} class={LINE_KINDS[line.charAt(0)]}>
          {number === 0 ? printable(line) : visibleLines(line.replace(/\r$/, ""))}
        </span>
      ))}
    </pre>
  );
}

interface UndoProps {
  readonly path: string;
  /** What is undone, such as "this run". */
  readonly subject: string;
  /** Further fields for the request. */
  readonly body?: object | undefined;
  onUndone?(): void;
}

export function Undo({ path, subject, body, onUndone }: UndoProps): VNode {
  async function undo(): Promise<string> {
    const { restored, removed, left } = await post<UndoView>(path, { ...body, dryRun: false });
    onUndone?.();
    return `Undone: ${restored.length} restored, ${removed.length} removed${left.length > 0 ? `; left as they are: ${listFirstFew(left)}` : "."}`;
  }
  return (
    <ConfirmButton
      label={`Undo ${subject}…`}
      isDestructive
      title={`Undo ${subject}`}
      confirm="Undo"
      action={undo}
    >
      <Preview path={path} subject={subject} body={body} />
    </ConfirmButton>
  );
}

/** Shows what an undo would do, from a dry run. */
function Preview({ path, subject, body }: UndoProps): VNode {
  const plan = useRequest(() => post<UndoView>(path, { ...body, dryRun: true }), path);
  const row = (label: string, names: readonly string[]) =>
    [label, names.length > 0 ? <Text key={label}>{listFirstFew(names)}</Text> : undefined] as const;
  return (
    <WhenLoaded of={plan}>
      {({ restored, removed, left }) =>
        restored.length + removed.length + left.length === 0 ? (
          <p>There is nothing to undo: the files are as they were before {subject}.</p>
        ) : (
          <Facts rows={[row("Restores", restored), row("Removes", removed), row("Leaves", left)]} />
        )
      }
    </WhenLoaded>
  );
}
