import { useEffect, useRef, useState } from "preact/hooks";
import type { Row } from "../../console/model.js";
import { agentPath, type Failure, get } from "./api.js";

const FOLLOW_EVERY_MS = 1000;
const ROWS_PER_PAGE = 100;
const ROWS_KEPT_MAX = 20_000;

export interface Rows {
  /** Of every row, in order. Undefined at first. */
  readonly sequences: readonly number[] | undefined;
  readonly failure: Failure | undefined;
  /** Undefined until it has come. Asking is what fetches it. */
  rowAt(index: number): Row | undefined;
}

/** Follows a timeline. It knows every row's place, and fetches only the pages that are looked at. */
export function useRows(agent: string, query: string): Rows {
  const [sequences, setSequences] = useState<number[]>();
  const [failure, setFailure] = useState<Failure>();
  const [, redraw] = useState({});
  const cache = useRef({ rows: new Map<number, Row>(), isFetching: false }).current;

  useEffect(() => {
    let [known, timer, isOver] = [[] as number[], 0, false];
    const follow = async (): Promise<void> => {
      try {
        known = known.concat(
          await get<number[]>(agentPath(agent, `/sequences?${query}&from=${(known.at(-1) ?? -1) + 1}`)),
        );
        setSequences((before) => (before?.length === known.length ? before : known));
        setFailure(undefined);
      } catch (error) {
        setFailure(error as Failure);
      }
      if (!isOver) timer = window.setTimeout(follow, FOLLOW_EVERY_MS);
    };
    void follow();
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [agent, query]);

  /** One at a time, so that a fast scroll fetches where it ends and not all that it passed. */
  async function fetchAround(index: number, all: readonly number[]): Promise<void> {
    cache.isFetching = true;
    const start = all
      .slice(index - (index % ROWS_PER_PAGE), index + 1)
      .find((sequence) => !cache.rows.has(sequence));
    try {
      const page = await get<Row[]>(agentPath(agent, `/rows?${query}&from=${start}`));
      if (cache.rows.size > ROWS_KEPT_MAX) cache.rows.clear();
      for (const row of page) cache.rows.set(row.sequence, row);
      if (page[0]?.sequence === start) redraw({});
    } catch (error) {
      setFailure(error as Failure);
    }
    cache.isFetching = false;
  }

  function rowAt(index: number): Row | undefined {
    const row = cache.rows.get(sequences?.[index] ?? -1);
    if (!row && sequences && !cache.isFetching && !failure) void fetchAround(index, sequences);
    return row;
  }
  return { sequences, failure, rowAt };
}
