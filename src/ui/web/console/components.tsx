// Small components and formatters that several of the console's views use.
import type { ComponentChildren, VNode } from "preact";
import { count } from "../../../base/display.js";
import { levelName } from "../../../record/events.js";
import type { ChainState, Excerpt } from "../../console/api-types.js";
import { Badge, Text, type Tone } from "../shared/components.js";
import type { ApiError, Loaded } from "./api.js";

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});
const CHAIN_BADGES = {
  checking: ["plain", "verifying…"],
  empty: ["plain", "empty"],
  verified: ["good", "verifies"],
  received: ["good", "verified on arrival"],
  broken: ["bad", "does not verify"],
} as const;

export function formatDateTime(
  time: string | number,
  format: Intl.DateTimeFormat = DATE_TIME_FORMAT,
): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? "no time" : format.format(date);
}

export function formatTime(time: string): string {
  return formatDateTime(time, TIME_FORMAT);
}

export function toneOfLevel(level: number): Tone {
  return level === 0 ? "plain" : level < 3 ? "warn" : "bad";
}

export function LevelBadge({ level }: { level: number | null }): VNode {
  return level === null ? (
    <Badge>level unknown</Badge>
  ) : (
    <Badge tone={toneOfLevel(level)}>{levelName(level)}</Badge>
  );
}

export function ChainBadge({ chain }: { chain: ChainState }): VNode {
  const [tone, words] = CHAIN_BADGES[chain.state];
  return <Badge tone={tone}>{words}</Badge>;
}

/** Capitalizes a message and ends it with a full stop. */
export function toSentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

export function ErrorNotice({ failure: { message, hint } }: { failure: ApiError }): VNode {
  return (
    <p class="notice bad" role="alert">
      <Text>{toSentence(message)}</Text> {hint && <Text>{toSentence(hint)}</Text>}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty quiet">{children}</p>;
}

/** Says how much of a list is not shown, if any. */
export function Unshown({ of: { first, total } }: { of: Excerpt<unknown> }): VNode | null {
  return total > first.length ? (
    <p class="quiet">And {count(total - first.length, "other")}, not shown.</p>
  ) : null;
}

/** Shows the start of a list of untrusted texts. */
export function Lines({ of: excerpt }: { of: Excerpt<string> }): VNode | null {
  if (excerpt.total === 0) return null;
  return (
    <>
      <ul class="lines">
        {excerpt.first.map((line, at) => (
          <li key={at}>
            <Text>{line}</Text>
          </li>
        ))}
      </ul>
      <Unshown of={excerpt} />
    </>
  );
}

/**
 * Renders a loaded value, its error, or a loading message. An unreachable server is reported once, by
 * `main.tsx`.
 */
export function WhenLoaded<Value>({
  of: { value, failure },
  children,
}: {
  of: Loaded<Value>;
  children: (value: Value) => ComponentChildren;
}): VNode {
  return (
    <>
      {failure && failure.code !== "UNREACHABLE" && <ErrorNotice failure={failure} />}
      {value !== undefined ? children(value) : !failure && <Empty>Loading…</Empty>}
    </>
  );
}

export function Panel({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="card stack">
      <div class="row apart">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

/**
 * A table whose rows each start with a key. On a phone each row becomes a block, with a heading on every
 * cell.
 */
export function Table({
  headings,
  rows,
}: {
  headings: readonly string[];
  rows: readonly (readonly [key: string | number, ...ComponentChildren[]])[];
}): VNode {
  return (
    <table class="folding">
      <thead>
        <tr>
          {headings.map((heading) => (
            <th key={heading} scope="col">
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([key, ...cells]) => (
          <tr key={key}>
            {headings.map((heading, at) => (
              <td key={heading} data-heading={heading}>
                <div>{cells[at]}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
