import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../../base/words.js";
import type { MemoryView, Row } from "../../console/model.js";
import { Badge, Block, Text } from "../shared/parts.js";
import { Asking } from "./acts.js";
import { agentPath, post, useLoaded } from "./api.js";
import { Awaited, Empty, momentOf, Panel, Table } from "./pieces.js";
import { linkTo } from "./places.js";
import { VaultSwitch } from "./vault.js";

const RELOAD_EVERY_MS = 5000;
/** Rules, the core and profiles have commands that keep them whole. */
const FORGETTABLE = ["messages", "grant"];

export function Memory({ agent }: { agent: string }): VNode {
  const [before, setBefore] = useState<number>();
  const loaded = useLoaded<MemoryView | null>(
    agentPath(agent, `/memory${before === undefined ? "" : `?before=${before}`}`),
    RELOAD_EVERY_MS,
  );
  return (
    <Awaited of={loaded}>
      {(view) =>
        view === null ? (
          <Panel title="Memory">
            <Empty>This agent remembers nothing yet.</Empty>
          </Panel>
        ) : (
          <>
            <Panel title={count(view.total, "block")} aside={<VaultSwitch agent={agent} {...view} />}>
              {!view.isOpen && (
                <p class="quiet">
                  This is what the warden sees. It can verify and erase a block, and cannot read one.
                </p>
              )}
              <Table
                headings={["Block", "Kind", "Size", "Added", "State", "Erase"]}
                rows={view.blocks.map((block) => [block.cid, ...cellsOf(agent, block)])}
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
                  <p class="quiet">None is set up, so only this machine’s clock dates these blocks.</p>
                )}
                {view.anchors.map((line) => (
                  <Text key={line}>{line}</Text>
                ))}
              </Panel>
              <Acts title="Erasures" agent={agent} rows={view.erasures} none="Nothing has been forgotten." />
              <Acts
                title="Grants and shares"
                agent={agent}
                rows={view.grants}
                none="Nothing has been granted."
              />
            </div>
          </>
        )
      }
    </Awaited>
  );
}

function cellsOf(
  agent: string,
  { cid, kind, bytes, addedMs, expiresMs, isAnchored, content }: MemoryView["blocks"][number],
): (VNode | string)[] {
  return [
    <div key="block">
      <code title={cid}>{`${cid.slice(0, 12)}…${cid.slice(-6)}`}</code>
      {content !== undefined && <Block>{content}</Block>}
    </div>,
    <span key="kind" class="whole">
      {kind ?? "–"}
    </span>,
    <span key="size" class="whole">
      {bytes === null ? "at a replica" : count(bytes, "byte")}
    </span>,
    <span key="added" class="whole">
      {addedMs === null ? "–" : momentOf(addedMs)}
    </span>,
    <span key="state" class="row">
      {kind === null ? <Badge tone="warn">forgotten</Badge> : <Badge>kept</Badge>}
      {isAnchored && <Badge tone="good">anchored</Badge>}
      {expiresMs !== null && <Badge>until {momentOf(expiresMs)}</Badge>}
    </span>,
    FORGETTABLE.includes(kind ?? "") ? (
      <Asking
        key="forget"
        label="Forget…"
        name={`Forget ${cid}`}
        isGrave
        title="Forget this block"
        confirm="Forget"
        work={() => post(agentPath(agent, `/memory/${cid}/forget`))}
      >
        <Block>{cid}</Block>
        <p>Its key is destroyed, so no copy of it opens again. This cannot be undone.</p>
      </Asking>
    ) : (
      "–"
    ),
  ];
}

export function RecordLink({ agent, row }: { agent: string; row: Row }): VNode {
  return (
    <p class="small">
      <a href={linkTo("agent", agent, "records", row.sequence)}>{momentOf(row.time)}</a>{" "}
      <Text>{row.text}</Text>
    </p>
  );
}

function Acts({
  title,
  agent,
  rows,
  none,
}: {
  title: string;
  agent: string;
  rows: readonly Row[];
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
