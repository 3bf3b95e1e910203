// Components that both pages use. Show all text from an agent or a record through `Text` or `Block`.
import type { ComponentChildren, VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { printable } from "../../../base/display.js";

export type Tone = "plain" | "good" | "warn" | "bad";

/**
 * Shows untrusted text. Control characters are escaped, and right-to-left text cannot reorder what is around
 * it.
 */
export function Text({ children }: { children: unknown }): VNode {
  return <bdi>{printable(String(children))}</bdi>;
}

/** Escapes control characters, except for line feeds and tabs. */
export function visibleLines(text: string): string {
  return text.replace(/[^\n\t]+/g, printable);
}

/** Shows untrusted text of several lines, preformatted. */
export function TextBlock({ children }: { children: string }): VNode {
  return <pre dir="ltr">{visibleLines(children)}</pre>;
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A list of names and values. A row whose value is undefined is left out. */
export function Facts({ rows }: { rows: readonly (readonly [string, ComponentChildren])[] }): VNode {
  return (
    <dl class="facts">
      {rows.flatMap(([name, value]) =>
        value === undefined
          ? []
          : [
              <dt key={name}>
                <Text>{name}</Text>
              </dt>,
              <dd key={`${name} value`}>{value}</dd>,
            ],
      )}
    </dl>
  );
}

/** Catches rendering errors, so that one malformed record cannot break the whole page. */
export function ErrorBoundary({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error] = useErrorBoundary();
  return error ? <p class="notice warn">This data is malformed, and cannot be shown.</p> : children;
}
