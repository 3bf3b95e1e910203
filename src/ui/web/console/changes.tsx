// A run's "Changed files" tab, with its diffs and the Undo button.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count } from "../../../base/display.js";
import { listFirstFew } from "../../../record/describe/phrases.js";
import type { ChangesView, UndoView } from "../../console/api-types.js";
import { Badge, Facts, Text, visibleLines } from "../shared/components.js";
import { ConfirmButton } from "./actions.js";
import { agentPath, type Loaded, post, useLoaded } from "./api.js";
import { Empty, Panel, WhenLoaded } from "./components.js";

/** How many diffs start out expanded. */
const OPEN_FILES = 8;
const TONES: Record<string, "good" | "bad"> = { added: "good", removed: "bad" };
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };

export function FileChanges({ agent, run, isLive }: { agent: string; run: string; isLive: boolean }): VNode {
  const path = agentPath(agent, `/runs/${run}`);
  return (
    <WhenLoaded of={useLoaded<ChangesView>(`${path}/changes`)}>
      {({ files, unshown, hasSnapshot }) => (
        <Panel
          title={`${count(files.length + unshown, "path")} changed`}
          aside={hasSnapshot && !isLive && files.length > 0 && <Undo path={`${path}/undo`} />}
        >
          {files.length === 0 && (
            <Empty>
              {isLive && !hasSnapshot
                ? "Its changes will be listed when the run ends."
                : "This run changed no file."}
            </Empty>
          )}
          {files.length > 0 && !hasSnapshot && (
            <p class="quiet">
              Diffs and undo are only available on the agent’s machine, for a run started with{" "}
              <code>--snapshot</code>.
            </p>
          )}
          {files.map(({ name, how, patch }, at) => {
            const title = (
              <>
                <Badge tone={TONES[how]}>
                  <Text>{how}</Text>
                </Badge>{" "}
                <code>
                  <Text>{name}</Text>
                </code>
              </>
            );
            if (patch.length === 0) return <p key={name}>{title}</p>;
            return (
              <details key={name} open={at < OPEN_FILES}>
                <summary>{title}</summary>
                <pre class="patch" dir="ltr">
                  {patch.map((line, number) => (
                    <span key={number} class={LINE_KINDS[line.charAt(0)]}>
                      {visibleLines(line.replace(/\r$/, ""))}
                    </span>
                  ))}
                </pre>
              </details>
            );
          })}
          {unshown > 0 && (
            <p class="quiet">
              And {count(unshown, "other")}; <code>lorica diff</code> shows all.
            </p>
          )}
        </Panel>
      )}
    </WhenLoaded>
  );
}

function Undo({ path }: { path: string }): VNode {
  async function undo(): Promise<string> {
    const { restored, removed, left } = await post<UndoView>(path, { dryRun: false });
    return `Undone: ${restored.length} restored, ${removed.length} removed${left.length > 0 ? `; left as they are: ${listFirstFew(left)}` : "."}`;
  }
  return (
    <ConfirmButton label="Undo this run…" isDestructive title="Undo this run" confirm="Undo" action={undo}>
      <Preview path={path} />
    </ConfirmButton>
  );
}

/** Shows what an undo would do, from a dry run. */
function Preview({ path }: { path: string }): VNode {
  const [plan, setPlan] = useState<Loaded<UndoView>>({});
  useEffect(() => {
    post<UndoView>(path, { dryRun: true }).then(
      (value) => setPlan({ value }),
      (failure) => setPlan({ failure }),
    );
  }, [path]);
  const row = (label: string, names: readonly string[]) =>
    [label, names.length > 0 ? <Text key={label}>{listFirstFew(names)}</Text> : undefined] as const;
  return (
    <WhenLoaded of={plan}>
      {({ restored, removed, left }) =>
        restored.length + removed.length + left.length === 0 ? (
          <p>There is nothing to undo: the files are as they were before this run.</p>
        ) : (
          <Facts rows={[row("Restores", restored), row("Removes", removed), row("Leaves", left)]} />
        )
      }
    </WhenLoaded>
  );
}
