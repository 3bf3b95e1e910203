import { useEffect, useRef, useState } from "preact/hooks";
import type { TimelineRow } from "../../console/api-types.js";
import { type ApiError, agentPath, get } from "./api.js";

const FOLLOW_EVERY_MS = 1000;
const ROWS_PER_PAGE = 100;
const ROWS_KEPT_MAX = 20_000;

export interface Rows {
  /** The sequence number of every row, in order. Undefined until the first response. */
  readonly sequences: readonly number[] | undefined;
  readonly failure: ApiError | undefined;
  /** Returns a row if it is cached. Otherwise it starts to fetch the row's page, and returns undefined. */
  rowAt(index: number): TimelineRow | undefined;
}

/**
 * Polls a timeline for the sequence numbers of all its rows, but fetches only the pages that are displayed.
 */
export function useRows(agent: string, query: string): Rows {
  const [sequences, setSequences] = useState<number[]>();
  const [failure, setFailure] = useState<ApiError>();
  const [, redraw] = useState({});
  const cache = useRef({ rows: new Map<number, TimelineRow>(), isFetching: false }).current;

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
        setFailure(error as ApiError);
      }
      if (!isOver) timer = window.setTimeout(follow, FOLLOW_EVERY_MS);
    };
    void follow();
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [agent, query]);

  /**
   * Fetches a row's page. Only one request runs at a time, so that a fast scroll skips the pages that it
   * passes.
   */
  async function fetchAround(index: number, all: readonly number[]): Promise<void> {
    cache.isFetching = true;
    const start = all
      .slice(index - (index % ROWS_PER_PAGE), index + 1)
      .find((sequence) => !cache.rows.has(sequence));
    try {
      const page = await get<TimelineRow[]>(agentPath(agent, `/rows?${query}&from=${start}`));
      if (cache.rows.size > ROWS_KEPT_MAX) cache.rows.clear();
      for (const row of page) cache.rows.set(row.sequence, row);
      if (page[0]?.sequence === start) redraw({});
    } catch (error) {
      setFailure(error as ApiError);
    }
    cache.isFetching = false;
  }

  function rowAt(index: number): TimelineRow | undefined {
    const row = cache.rows.get(sequences?.[index] ?? -1);
    if (!row && sequences && !cache.isFetching && !failure) void fetchAround(index, sequences);
    return row;
  }
  return { sequences, failure, rowAt };
}
