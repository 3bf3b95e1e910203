// Small components and formatters that several of the report's sections use.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { formatThousands } from "../../../base/display.js";
import { ErrorBoundary } from "../shared/components.js";

/** Formats a time in UTC, so that it is the same for every reader and on every printout. */
export function formatUtc(time: unknown): string {
  const text = typeof time === "string" || typeof time === "number" ? new Date(time).toJSON() : null;
  return text ? text.replace("T", " ").slice(0, -5) : "no time";
}

export function formatRecordRange(first: number, last: number): string {
  return first === last ? `record ${first}` : `records ${first} to ${last}`;
}

export function Section({
  id,
  title,
  children,
}: {
  id: string;
  title: string;
  children: ComponentChildren;
}): VNode {
  return (
    <section id={id} class="card stack" aria-labelledby={`${id}-title`}>
      <h2 id={`${id}-title`}>{title}</h2>
      <ErrorBoundary>{children}</ErrorBoundary>
    </section>
  );
}

interface PagedProps<Item> {
  readonly name: string;
  readonly items: readonly Item[];
  readonly size: number;
  readonly startsAtEnd?: boolean;
  children(item: Item): VNode;
}

/** A paginated list. Only the current page is printed, and the printout says which items those are. */
export function Paged<Item>({ name, items, size, startsAtEnd, children }: PagedProps<Item>): VNode {
  const pages = Math.max(1, Math.ceil(items.length / size));
  const [page, setPage] = useState(startsAtEnd ? pages : 1);
  const go = (wanted: number): void => setPage(Math.min(Math.max(Math.trunc(wanted) || 1, 1), pages));
  const first = (page - 1) * size;
  const shown = items.slice(first, first + size);
  return (
    <>
      {pages > 1 && (
        <div class="row apart small">
          <p class="quiet" aria-live="polite">
            {formatThousands(first + 1)} to {formatThousands(first + shown.length)} of{" "}
            {formatThousands(items.length)}
            <span class="on-paper"> are printed. The file holds all of them.</span>
          </p>
          <div class="row on-screen">
            <button
              type="button"
              aria-label={`Previous page of ${name}`}
              aria-disabled={page === 1}
              onClick={() => go(page - 1)}
            >
              Previous
            </button>
            <input
              type="number"
              aria-label={`Page of ${name}`}
              min={1}
              max={pages}
              value={page}
              onChange={({ currentTarget }) => go(currentTarget.valueAsNumber)}
            />
            <button
              type="button"
              aria-label={`Next page of ${name}`}
              aria-disabled={page === pages}
              onClick={() => go(page + 1)}
            >
              Next
            </button>
          </div>
        </div>
      )}
      <ul class="list">{shown.map(children)}</ul>
    </>
  );
}
