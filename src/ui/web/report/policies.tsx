import type { VNode } from "preact";
import { count } from "../../../base/words.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Block, Text } from "../shared/parts.js";
import type { Checked } from "./check.js";
import { Paged, Section } from "./parts.js";

export function Policies({ checked }: { checked: Checked }): VNode {
  const texts = new Map(Object.entries(checked.report.header.policies));
  const named = [...checked.digest.policies];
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
  const sources = sourcesIn(text);
  if (!sources) return <Block>{text}</Block>;
  return (
    <>
      {sources.length === 0 && <p>No file set it: these were Lorica’s defaults and the command’s flags.</p>}
      {sources.map(({ path, text }) => (
        <figure key={path}>
          <figcaption class="quiet small">
            <Text>{path}</Text>
          </figcaption>
          <Block>{text.trimEnd()}</Block>
        </figure>
      ))}
      <details>
        <summary>
          All that applied, with defaults and flags<span class="on-paper"> (printed only if opened)</span>
        </summary>
        <Block>{text}</Block>
      </details>
    </>
  );
}

/** The files that a kept policy was read from. */
function sourcesIn(policy: string): { path: string; text: string }[] | undefined {
  try {
    const { sources } = JSON.parse(policy) as { sources: Record<string, unknown>[] };
    return sources.map(({ path, text }) => ({ path: String(path), text: String(text) }));
  } catch {
    return undefined;
  }
}
