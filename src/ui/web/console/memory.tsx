// An agent's Memory tab: its blocks, anchors, erasures and grants.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../../base/display.js";
import type { MemoryView, TimelineRow } from "../../console/api-types.js";
import { Badge, Text, TextBlock } from "../shared/components.js";
import { ConfirmButton } from "./actions.js";
import { agentPath, post, useLoaded } from "./api.js";
import { Empty, formatDateTime, Panel, Table, WhenLoaded } from "./components.js";
import { linkTo } from "./router.js";
import { VaultButton } from "./vault.js";

const RELOAD_EVERY_MS = 5000;
/**
 * The kinds of block that can be forgotten here. Rules, the core and profiles have commands that keep them
 * consistent.
 */
const FORGETTABLE = ["messages", "grant"];

export function MemoryTab({ agent }: { agent: string }): VNode {
  const [before, setBefore] = useState<number>();
  const loaded = useLoaded<MemoryView | null>(
    agentPath(agent, `/memory${before === undefined ? "" : `?before=${before}`}`),
    RELOAD_EVERY_MS,
  );
  return (
    <WhenLoaded of={loaded}>
      {(view) =>
        view === null ? (
          <Panel title="Memory">
            <Empty>This agent has no memories yet.</Empty>
          </Panel>
        ) : (
          <>
            <Panel title={count(view.total, "block")} aside={<VaultButton agent={agent} {...view} />}>
              {!view.isOpen && (
                <p class="quiet">
                  This is what the warden sees. It can verify and erase a block, but cannot read one.
                </p>
              )}
              <Table
                headings={["Block", "Kind", "Size", "Added", "State", "Erase"]}
                rows={view.blocks.map((block) => [block.cid, ...blockCells(agent, block)])}
              />
              <div class="row">
                {before !== undefined && (
                  <button type="button" onClick={() => setBefore(undefined)}>
                    Newest
                  </button>
                )}
                {(view.blocks.at(-1)?.position ?? 0) > 0 && (
                  <button type="button" onClick={() => setBefore(view.blocks.at(-1)?.position)}>
                    Older
                  </button>
                )}
              </div>
            </Panel>
            <div class="tiles wide">
              <Panel title="Anchors">
                {view.anchors.length === 0 && (
                  <p class="quiet">
                    No anchor is set up, so the times of these blocks come only from this machine’s clock.
                  </p>
                )}
                {view.anchors.map((line) => (
                  <Text key={line}>{line}</Text>
                ))}
              </Panel>
              <RecordListPanel
                title="Erasures"
                agent={agent}
                rows={view.erasures}
                none="Nothing has been forgotten."
              />
              <RecordListPanel
                title="Grants and shares"
                agent={agent}
                rows={view.grants}
                none="Nothing has been granted."
              />
            </div>
          </>
        )
      }
    </WhenLoaded>
  );
}

function blockCells(
  agent: string,
  { cid, kind, bytes, addedMs, expiresMs, isAnchored, content }: MemoryView["blocks"][number],
): (VNode | string)[] {
  return [
    <div key="block">
      <code title={cid}>{`${cid.slice(0, 12)}…${cid.slice(-6)}`}</code>
      {content !== undefined && <TextBlock>{content}</TextBlock>}
    </div>,
    <span key="kind" class="whole">
      {kind ?? "–"}
    </span>,
    <span key="size" class="whole">
      {bytes === null ? "at a replica" : count(bytes, "byte")}
    </span>,
    <span key="added" class="whole">
      {addedMs === null ? "–" : formatDateTime(addedMs)}
    </span>,
    <span key="state" class="row">
      {kind === null ? <Badge tone="warn">forgotten</Badge> : <Badge>stored</Badge>}
      {isAnchored && <Badge tone="good">anchored</Badge>}
      {expiresMs !== null && <Badge>until {formatDateTime(expiresMs)}</Badge>}
    </span>,
    FORGETTABLE.includes(kind ?? "") ? (
      <ConfirmButton
        key="forget"
        label="Forget…"
        name={`Forget ${cid}`}
        isDestructive
        title="Forget this block"
        confirm="Forget"
        action={() => post(agentPath(agent, `/memory/${cid}/forget`))}
      >
        <TextBlock>{cid}</TextBlock>
        <p>Its key will be destroyed, so no copy of it can be decrypted again. This cannot be undone.</p>
      </ConfirmButton>
    ) : (
      "–"
    ),
  ];
}

export function RecordLink({ agent, row }: { agent: string; row: TimelineRow }): VNode {
  return (
    <p class="small">
      <a href={linkTo("agent", agent, "records", row.sequence)}>{formatDateTime(row.time)}</a>{" "}
      <Text>{row.text}</Text>
    </p>
  );
}

function RecordListPanel({
  title,
  agent,
  rows,
  none,
}: {
  title: string;
  agent: string;
  rows: readonly TimelineRow[];
  none: string;
}): VNode {
  return (
    <Panel title={title}>
      {rows.length === 0 && <p class="quiet">{none}</p>}
      {rows.map((row) => (
        <RecordLink key={row.sequence} agent={agent} row={row} />
      ))}
    </Panel>
  );
}
