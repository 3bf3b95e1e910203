import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Text, TextBlock } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { Paged, Section } from "./components.js";

export function Policies({ checked }: { checked: CheckedReport }): VNode {
  const texts = new Map(Object.entries(checked.report.header.policies));
  const named = [...checked.totals.policies];
  return (
    <Section id="policy" title="The policy">
      {named.length === 0 ? (
        <p class="quiet">No record here names a policy.</p>
      ) : (
        <Paged name="policies" items={named} size={5}>
          {([hash, records]) => (
            <li key={hash} class="stack">
              <h3>
                Policy <Text>{shortId(hash)}</Text>, named by {count(records, "record")}
              </h3>
              <Policy text={texts.get(hash)} />
            </li>
          )}
        </Paged>
      )}
    </Section>
  );
}

function Policy({ text }: { text: string | undefined }): VNode {
  if (text === undefined) return <p class="notice warn">Its text is not in this report.</p>;
  const sources = parsePolicySources(text);
  if (!sources) return <TextBlock>{text}</TextBlock>;
  return (
    <>
      {sources.length === 0 && (
        <p>There was no policy file. Lorica’s defaults and the command’s flags applied.</p>
      )}
      {sources.map(({ path, text }) => (
        <figure key={path}>
          <figcaption class="quiet small">
            <Text>{path}</Text>
          </figcaption>
          <TextBlock>{text.trimEnd()}</TextBlock>
        </figure>
      ))}
      <details>
        <summary>
          The effective policy, with defaults and flags<span class="on-paper"> (printed only if opened)</span>
        </summary>
        <TextBlock>{text}</TextBlock>
      </details>
    </>
  );
}

/** Returns the files that a stored policy was loaded from, or undefined if it cannot be parsed. */
function parsePolicySources(policy: string): { path: string; text: string }[] | undefined {
  try {
    const { sources } = JSON.parse(policy) as { sources: Record<string, unknown>[] };
    return sources.map(({ path, text }) => ({ path: String(path), text: String(text) }));
  } catch {
    return undefined;
  }
}
