import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { stringifyExact } from "../../../base/exact-json.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { Facts, visibleLines } from "./components.js";

const VALUE_CHARACTERS_MAX = 4000;
const SECTIONS = {
  trigger: "Trigger: what started it",
  context: "Context: the circumstances",
  reasoning: "Reasoning: why",
  authority: "Authority: who allowed it",
  execution: "Execution: what was done",
  outcome: "Outcome: the result",
} as const;

/** Shows a record's six sections, leaving out empty fields. */
export function Sections({ record }: { record: SealedCapsule }): VNode {
  return (
    <div class="stack sections small">
      {Object.entries(SECTIONS).map(([name, title]) => {
        const rows = nonEmptyFields(record[name as keyof typeof SECTIONS]).map(
          ([key, value]) => [key, <Value key={key} value={value} />] as const,
        );
        return (
          <section key={name}>
            <h4>{title}</h4>
            {rows.length > 0 ? <Facts rows={rows} /> : <p class="quiet">Nothing was recorded.</p>}
          </section>
        );
      })}
    </div>
  );
}

/**
 * Lists a section's non-empty fields. Those under `environment.lorica` are listed at the top level, as
 * `lorica.NAME`.
 */
function nonEmptyFields(section: unknown): [string, unknown][] {
  const { environment, ...fields } = (section ?? {}) as { environment?: { lorica?: object } };
  const { lorica, ...others } = environment ?? {};
  const loricaFields = Object.entries(lorica ?? {}).map(([key, value]): [string, unknown] => [
    `lorica.${key}`,
    value,
  ]);
  const all: [string, unknown][] = [...Object.entries(fields), ["environment", others], ...loricaFields];
  return all.filter(
    ([, value]) => (value && (typeof value !== "object" || Object.keys(value).length > 0)) || value === false,
  );
}

function Value({ value }: { value: unknown }): VNode {
  const text = typeof value === "string" ? value : stringifyExact(value);
  const rest = text.length - VALUE_CHARACTERS_MAX;
  const shown = <bdi>{visibleLines(text.slice(0, VALUE_CHARACTERS_MAX))}</bdi>;
  return (
    <>
      {typeof value === "string" ? shown : <code>{shown}</code>}
      {rest > 0 && <span class="quiet"> … and {count(rest, "more character")}</span>}
    </>
  );
}
