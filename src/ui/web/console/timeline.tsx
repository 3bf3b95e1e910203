import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { count } from "../../../base/words.js";
import type { Row } from "../../console/model.js";
import { Guarded, Text } from "../shared/parts.js";
import { RecordDetail } from "./detail.js";
import { Awaited, clockOf, Empty } from "./pieces.js";
import { type Rows, useRows } from "./rows.js";

const ROW_PIXELS = 48;
const ROWS_BEYOND_VIEW = 10;
const SHOWS = { all: "Everything", calls: "Gated calls", refusals: "Refusals" } as const;
const VOICES = { claim: "agent’s claim", seen: "warden", operator: "operator" } as const;

interface Props {
  readonly agent: string;
  /** With none, the whole chain. */
  readonly run?: string;
  readonly isLive: boolean;
  readonly at?: number | undefined;
}

export function Timeline(props: Props): VNode {
  const [show, setShow] = useState<keyof typeof SHOWS>("all");
  const query = String(new URLSearchParams({ show, ...(props.run && { run: props.run }) }));
  const choice = (
    <fieldset class="segments">
      <legend class="unseen">Show</legend>
      {Object.entries(SHOWS).map(([key, label]) => (
        <button
          key={key}
          type="button"
          aria-pressed={key === show}
          onClick={() => setShow(key as keyof typeof SHOWS)}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
  return (
    <div class="stack">
      {choice}
      <Selection key={query} {...props} query={query} />
    </div>
  );
}

function Selection({ agent, query, isLive, at }: Props & { query: string }): VNode {
  const rows = useRows(agent, query);
  const [chosen, choose] = useState(at);
  return (
    <Awaited of={{ value: rows.sequences, failure: rows.failure }}>
      {(sequences) =>
        sequences.length === 0 ? (
          <div class="card">
            <Empty>There is nothing of that kind.</Empty>
          </div>
        ) : (
          <div class="split">
            <List sequences={sequences} rowAt={rows.rowAt} isLive={isLive} chosen={chosen} choose={choose} />
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it. */}
            <section class="card stack detail" aria-label="The chosen record" tabIndex={0}>
              {chosen === undefined ? (
                <Empty>Choose a record, with a click or the arrow keys.</Empty>
              ) : (
                <Guarded key={chosen}>
                  <RecordDetail agent={agent} sequence={chosen} />
                </Guarded>
              )}
            </section>
          </div>
        )
      }
    </Awaited>
  );
}

interface ListProps {
  readonly sequences: readonly number[];
  readonly rowAt: Rows["rowAt"];
  readonly isLive: boolean;
  readonly chosen: number | undefined;
  choose(sequence: number | undefined): void;
}

/** Draws only the rows in view. A live one keeps to its end until the reader scrolls away. */
function List({ sequences, rowAt, isLive, chosen, choose }: ListProps): VNode {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(isLive && chosen === undefined);
  const [top, setTop] = useState(0);
  const index = chosen === undefined ? -1 : sequences.indexOf(chosen);
  const inView = Math.ceil((box.current?.clientHeight ?? innerHeight) / ROW_PIXELS);

  function noteScroll(): void {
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
    choose(sequences[Math.max(0, Math.min(sequences.length - 1, to))]);
  }

  const first = Math.max(0, top - ROWS_BEYOND_VIEW);
  const drawn = sequences.slice(first, top + inView + ROWS_BEYOND_VIEW);
  return (
    <div class="card list" style={{ "--rows-height": `${sequences.length * ROW_PIXELS}px` }}>
      <p class="quiet small">
        {count(sequences.length, "record")}
        {isLive && ", and following"}
      </p>
      <div
        ref={box}
        role="listbox"
        aria-label="Records"
        aria-activedescendant={
          chosen !== undefined && drawn.includes(chosen) ? `record-${chosen}` : undefined
        }
        tabIndex={0}
        onScroll={noteScroll}
        onKeyDown={move}
        onClick={({ target }) =>
          choose(
            Number(
              (target as Element).closest("[role=option]")?.id.slice("record-".length) ??
                chosen ??
                sequences[0],
            ),
          )
        }
      >
        <div>
          {drawn.map((sequence, offset) => (
            <Entry
              key={sequence}
              sequence={sequence}
              index={first + offset}
              total={sequences.length}
              row={rowAt(first + offset)}
              isChosen={sequence === chosen}
            />
          ))}
        </div>
      </div>
    </div>
  );
}

function Entry({
  sequence,
  index,
  total,
  row,
  isChosen,
}: {
  sequence: number;
  index: number;
  total: number;
  row: Row | undefined;
  isChosen: boolean;
}): VNode {
  return (
    <div
      id={`record-${sequence}`}
      role="option"
      tabIndex={-1}
      aria-selected={isChosen}
      aria-posinset={index + 1}
      aria-setsize={total}
      class={`entry ${row?.voice ?? ""} ${row?.tone ?? ""}`}
      style={{ top: `${index * ROW_PIXELS}px`, height: `${ROW_PIXELS}px` }}
    >
      <time class="quiet">{row ? clockOf(row.time) : "…"}</time>
      <b>{row && <Text>{row.verb}</Text>}</b>
      <span class="voice quiet">{row && VOICES[row.voice]}</span>
      <span class="words">{row && <Text>{row.text}</Text>}</span>
    </div>
  );
}
