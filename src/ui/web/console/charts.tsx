import type { VNode } from "preact";
import { printable } from "../../../base/display.js";

const [WIDTH, HEIGHT] = [300, 90];
const BARS_MIN = 12;
const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

export interface Point {
  readonly label: string;
  readonly value: number;
}

/** A small SVG chart of points, oldest first. Its accessible label lists the values, for screen readers. */
export function Chart({
  title,
  points,
  form,
  tone = "",
}: {
  title: string;
  points: readonly Point[];
  form: "bars" | "line";
  tone?: string;
}): VNode {
  const values = points.map(({ value }) => (Number.isFinite(value) ? value : 0));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const y = (value: number): number => HEIGHT - 2 - ((value - low) / (high - low || 1)) * (HEIGHT - 4);
  const step = WIDTH / (form === "bars" ? Math.max(BARS_MIN, values.length) : Math.max(1, values.length - 1));
  const line = (values.length === 1 ? [...values, ...values] : values).map(
    (value, at) => `${at * step},${y(value)}`,
  );
  return (
    <figure class={`card chart ${tone}`}>
      <figcaption class="row apart">
        <b>{title}</b>
        <span class="quiet small">
          latest {NUMBER.format(values.at(-1) ?? 0)}, highest {NUMBER.format(high)}
        </span>
      </figcaption>
      <svg
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title}, oldest first: ${values.map((value) => NUMBER.format(value)).join(", ")}`}
      >
        <line x2={WIDTH} y1={y(0)} y2={y(0)} />
        {form === "line" ? (
          <polyline points={line.join(" ")} />
        ) : (
          values.map((value, at) => (
            <rect
              key={at}
              x={(at + 0.15) * step}
              width={0.7 * step}
              y={y(value) - 1}
              height={y(0) - y(value) + 1}
            >
              <title>{printable(`${points[at]?.label}: ${value}`)}</title>
            </rect>
          ))
        )}
      </svg>
      <p class="quiet small">{printable(`Since ${points[0]?.label}`)}</p>
    </figure>
  );
}
