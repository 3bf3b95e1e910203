import type { ComponentChildren, VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { printable } from "../../../base/words.js";

export type Tone = "plain" | "good" | "warn" | "bad";

/** Text that an agent or a machine wrote. Nothing in it is invisible, and it cannot turn its neighbours around. */
export function Text({ children }: { children: unknown }): VNode {
  return <bdi>{printable(String(children))}</bdi>;
}

/** The same, with its line ends and tabs kept. */
export function visibleLines(text: string): string {
  return text.replace(/[^\n\t]+/g, printable);
}

export function Block({ children }: { children: string }): VNode {
  return <pre dir="ltr">{visibleLines(children)}</pre>;
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A row whose value is undefined is left out. */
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

/** One odd record must not take the page with it. */
export function Guarded({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error] = useErrorBoundary();
  return error ? <p class="notice warn">This has an odd shape, and cannot be shown.</p> : children;
}
