// The scrolling list of records, with the selected record's details next to it.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { count } from "../../../base/display.js";
import type { TimelineRow } from "../../console/api-types.js";
import { ErrorBoundary, Text } from "../shared/components.js";
import { Empty, formatTime, WhenLoaded } from "./components.js";
import { RecordDetail } from "./detail.js";
import { type Rows, useRows } from "./rows.js";

const ROW_PIXELS = 48;
const ROWS_BEYOND_VIEW = 10;
const FILTER_LABELS = { all: "Everything", calls: "Gated calls", refusals: "Refusals" } as const;
const SOURCE_LABELS = { claim: "agent’s claim", seen: "warden", operator: "operator" } as const;

interface Props {
  readonly agent: string;
  /** The run to show. Without it, the whole chain is shown. */
  readonly run?: string;
  readonly isLive: boolean;
  /** The sequence number of the record to select at first. */
  readonly at?: number | undefined;
}

export function Timeline(props: Props): VNode {
  const [show, setShow] = useState<keyof typeof FILTER_LABELS>("all");
  const query = String(new URLSearchParams({ show, ...(props.run && { run: props.run }) }));
  const choice = (
    <fieldset class="segments">
      <legend class="unseen">Show</legend>
      {Object.entries(FILTER_LABELS).map(([key, label]) => (
        <button
          key={key}
          type="button"
          aria-pressed={key === show}
          onClick={() => setShow(key as keyof typeof FILTER_LABELS)}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
  return (
    <div class="stack">
      {choice}
      <FilteredTimeline key={query} {...props} query={query} />
    </div>
  );
}

function FilteredTimeline({ agent, query, isLive, at }: Props & { query: string }): VNode {
  const rows = useRows(agent, query);
  const [selected, select] = useState(at);
  return (
    <WhenLoaded of={{ value: rows.sequences, failure: rows.failure }}>
      {(sequences) =>
        sequences.length === 0 ? (
          <div class="card">
            <Empty>No record matches this filter.</Empty>
          </div>
        ) : (
          <div class="split">
            <RowList
              sequences={sequences}
              rowAt={rows.rowAt}
              isLive={isLive}
              selected={selected}
              select={select}
            />
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it. */}
            <section class="card stack detail" aria-label="The selected record" tabIndex={0}>
              {selected === undefined ? (
                <Empty>Select a record with a click or the arrow keys.</Empty>
              ) : (
                <ErrorBoundary key={selected}>
                  <RecordDetail agent={agent} sequence={selected} />
                </ErrorBoundary>
              )}
            </section>
          </div>
        )
      }
    </WhenLoaded>
  );
}

interface ListProps {
  readonly sequences: readonly number[];
  readonly rowAt: Rows["rowAt"];
  readonly isLive: boolean;
  readonly selected: number | undefined;
  select(sequence: number | undefined): void;
}

/**
 * Renders only the rows that are in view. A live list scrolls to each new record until the user scrolls away.
 */
function RowList({ sequences, rowAt, isLive, selected, select }: ListProps): VNode {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(isLive && selected === undefined);
  const [top, setTop] = useState(0);
  const index = selected === undefined ? -1 : sequences.indexOf(selected);
  const inView = Math.ceil((box.current?.clientHeight ?? innerHeight) / ROW_PIXELS);

  function onScroll(): void {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = box.current ?? {};
    isAtEnd.current = scrollTop + clientHeight >= scrollHeight - ROW_PIXELS / 2;
    setTop(Math.floor(scrollTop / ROW_PIXELS));
  }
  useLayoutEffect(() => {
    if (isAtEnd.current && isLive) box.current?.scrollTo(0, sequences.length * ROW_PIXELS);
  }, [sequences.length, isLive]);
  useEffect(() => {
    const list = box.current;
    if (list && index >= 0)
      list.scrollTop = Math.min(
        index * ROW_PIXELS,
        Math.max(list.scrollTop, (index + 1) * ROW_PIXELS - list.clientHeight),
      );
  }, [index]);

  function move(event: KeyboardEvent): void {
    const from = index < 0 ? top - 1 : index;
    const targets: Record<string, number> = {
      ArrowDown: from + 1,
      ArrowUp: from - 1,
      PageDown: from + inView,
      PageUp: from - inView,
      Home: 0,
      End: sequences.length,
    };
    const to = targets[event.key];
    if (to === undefined) return;
    event.preventDefault();
    select(sequences[Math.max(0, Math.min(sequences.length - 1, to))]);
  }

  const first = Math.max(0, top - ROWS_BEYOND_VIEW);
  const drawn = sequences.slice(first, top + inView + ROWS_BEYOND_VIEW);
  return (
    <div class="card list" style={{ "--rows-height": `${sequences.length * ROW_PIXELS}px` }}>
      <p class="quiet small">
        {count(sequences.length, "record")}
        {isLive && ", updating live"}
      </p>
      <div
        ref={box}
        role="listbox"
        aria-label="Records"
        aria-activedescendant={
          selected !== undefined && drawn.includes(selected) ? `record-${selected}` : undefined
        }
        tabIndex={0}
        onScroll={onScroll}
        onKeyDown={move}
        onClick={({ target }) =>
          select(
            Number(
              (target as Element).closest("[role=option]")?.id.slice("record-".length) ??
                selected ??
                sequences[0],
            ),
          )
        }
      >
        <div>
          {drawn.map((sequence, offset) => (
            <RowItem
              key={sequence}
              sequence={sequence}
              index={first + offset}
              total={sequences.length}
              row={rowAt(first + offset)}
              isSelected={sequence === selected}
            />
          ))}
        </div>
      </div>
    </div>
  );
}

function RowItem({
  sequence,
  index,
  total,
  row,
  isSelected,
}: {
  sequence: number;
  index: number;
  total: number;
  row: TimelineRow | undefined;
  isSelected: boolean;
}): VNode {
  return (
    <div
      id={`record-${sequence}`}
      role="option"
      tabIndex={-1}
      aria-selected={isSelected}
      aria-posinset={index + 1}
      aria-setsize={total}
      class={`entry ${row?.voice ?? ""} ${row?.tone ?? ""}`}
      style={{ top: `${index * ROW_PIXELS}px`, height: `${ROW_PIXELS}px` }}
    >
      <time class="quiet">{row ? formatTime(row.time) : "…"}</time>
      <b>{row && <Text>{row.verb}</Text>}</b>
      <span class="voice quiet">{row && SOURCE_LABELS[row.voice]}</span>
      <span class="words">{row && <Text>{row.text}</Text>}</span>
    </div>
  );
}
