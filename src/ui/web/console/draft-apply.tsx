// The buttons that apply a draft, and the display of what an apply would do or did.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { count, formatThousands, printable } from "../../../base/display.js";
import type { PickedFiles } from "../../../warden/drafts/listing.js";
import type { ReviewedApply } from "../../../warden/drafts/reviewer.js";
import type { ApplyView, Excerpt } from "../../console/api-types.js";
import { Text } from "../shared/components.js";
import { ConfirmButton } from "./actions.js";
import { post, useRequest } from "./api.js";
import { Lines, Panel, toSentence, Unshown, WhenLoaded } from "./components.js";
import { countTicked } from "./ticks.js";

type ApplyChoice = Omit<ReviewedApply, "fingerprint" | "dryRun">;
type Conflict = ApplyView["conflicts"]["first"][number];

/** The draft as the page shows it. Every apply names its fingerprint, so nothing else can land. */
export interface ApplyTarget {
  readonly path: string;
  readonly fingerprint: string;
  /** A dry run of a large draft is slow, and diffs and applies would wait for it. So it is made only on request. */
  readonly isLarge: boolean;
  onApplied(result: ApplyView): void;
}

async function apply({ path, fingerprint, onApplied }: ApplyTarget, choice: ApplyChoice): Promise<string> {
  const result = await post<ApplyView>(`${path}/apply`, { ...choice, fingerprint, dryRun: false });
  onApplied(result);
  return describeApplied(result);
}

function useDryRun(
  { path, fingerprint }: ApplyTarget,
  choice: ApplyChoice,
): ReturnType<typeof useRequest<ApplyView>> {
  const body = { ...choice, fingerprint, dryRun: true };
  return useRequest(() => post<ApplyView>(`${path}/apply`, body), JSON.stringify(body));
}

/** Returns an empty string if nothing is written. */
function describeWrites({ counts: { added, modified, removed, merged }, refs }: ApplyView): string {
  const files = Object.entries({ added, modified, removed })
    .flatMap(([how, amount]) => (amount > 0 ? `${formatThousands(amount)} ${how}` : []))
    .join(", ");
  return [
    files + (merged > 0 ? ` (${formatThousands(merged)} merged with your changes)` : ""),
    refs.total > 0 && `${count(refs.total, "change")} to branches or tags`,
  ]
    .filter(Boolean)
    .join(", and ");
}

function describeApplied(result: ApplyView): string {
  const writes = describeWrites(result);
  const stayed = result.conflicts.total + result.left.total;
  const rest = stayed > 0 ? ` ${count(stayed, "path")} could not be applied.` : "";
  return `${writes ? `Applied: ${writes}.` : "Nothing was written."}${rest}`;
}

/** Stays on the page after an apply, since the announcement is brief. */
export function LastApply({ result }: { result: ApplyView }): VNode {
  return (
    <Panel title="The last apply">
      <p class={`notice ${result.conflicts.total + result.left.total > 0 ? "warn" : "good"}`}>
        {describeApplied(result)}
      </p>
      <Details result={result} />
    </Panel>
  );
}

function Details({
  result,
  action,
}: {
  result: ApplyView;
  action?: (conflict: Conflict) => ComponentChildren;
}): VNode {
  const { refs, conflicts, isBlocked, left, notes } = result;
  const asSentences = ({ first, total }: Excerpt<string>): Excerpt<string> => ({
    first: first.map(toSentence),
    total,
  });
  return (
    <>
      <Lines of={asSentences(refs)} />
      {conflicts.total > 0 && (
        <>
          <p class="notice bad">
            {`${count(conflicts.total, "conflict")}. `}
            {isBlocked
              ? "Nothing lands, because the draft’s commits land together or not at all. To merge them yourself, apply the draft to a new branch."
              : "Your version of each conflicting file stays as it is."}
          </p>
          <ul class="lines files">
            {conflicts.first.map((conflict, at) => (
              <li key={at} class="row apart">
                <p class="grow">
                  <code class="name">
                    <Text>{conflict.name}</Text>
                  </code>{" "}
                  <span class="quiet">
                    <Text>{`(${conflict.reason})`}</Text>
                  </span>
                </p>
                {action?.(conflict)}
              </li>
            ))}
          </ul>
          <Unshown of={conflicts} />
        </>
      )}
      {left.total > 0 && (
        <p class="notice bad">
          These could not be written. Fix the cause and apply again, or undo the apply.
        </p>
      )}
      <Lines of={left} />
      <Lines of={asSentences(notes)} />
    </>
  );
}

interface DryRunProps {
  readonly target: ApplyTarget;
  readonly choice: ApplyChoice;
  readonly action?: (conflict: Conflict) => ComponentChildren;
}

/** Shows what an apply would do, from a dry run. */
function DryRun(props: DryRunProps): VNode {
  const [askedFor, setAskedFor] = useState<string>();
  const choice = JSON.stringify(props.choice);
  if (!props.target.isLarge || askedFor === choice) return <DryRunResult {...props} />;
  return (
    <div class="row apart">
      <p class="quiet grow">This draft is large, so checking it for conflicts takes a while.</p>
      <button type="button" onClick={() => setAskedFor(choice)}>
        Check for conflicts
      </button>
    </div>
  );
}

function DryRunResult({ target, choice, action }: DryRunProps): VNode {
  return (
    <WhenLoaded of={useDryRun(target, choice)}>
      {(result) => (
        <>
          <p>
            {describeWrites(result)
              ? `It would write: ${describeWrites(result)}.`
              : "It would write nothing."}
            {result.conflicts.total === 0 && " There is no conflict."}
          </p>
          <Details result={result} {...(action && { action })} />
        </>
      )}
    </WhenLoaded>
  );
}

export function ApplyPreview({ target }: { target: ApplyTarget }): VNode {
  return (
    <Panel title="If you apply everything">
      <DryRun
        target={target}
        choice={{}}
        action={(conflict) => <TakeDrafts target={target} conflict={conflict} />}
      />
    </Panel>
  );
}

function TakeDrafts({
  target,
  conflict: { name, file },
}: {
  target: ApplyTarget;
  conflict: Conflict;
}): VNode | null {
  if (!file) return null;
  const { group, position } = file;
  const picked = {
    changed: [],
    ignored: [],
    protected: [],
    [group]: [group === "protected" ? position : [position, position]],
  };
  return (
    <ConfirmButton
      label="Take the draft’s version…"
      name={`Take the draft’s version of ${printable(name)}`}
      title={`Take the draft’s version of ${name}`}
      confirm="Replace mine"
      action={() => apply(target, { picked, force: true })}
    >
      <p>It replaces your version of the file. Undoing the apply brings yours back.</p>
    </ConfirmButton>
  );
}

export function ApplyTicked({ target, picked }: { target: ApplyTarget; picked: PickedFiles }): VNode {
  const total = countTicked(picked.changed) + countTicked(picked.ignored) + picked.protected.length;
  if (total === 0)
    return (
      <button type="button" disabled>
        Apply ticked…
      </button>
    );
  return (
    <ApplyButton
      target={target}
      label={`Apply ${formatThousands(total)} ticked…`}
      title={`Apply ${count(total, "ticked file")}`}
      picked={picked}
    >
      <p>Only these files are applied. The draft’s commits stay in the draft.</p>
      {picked.protected.length > 0 && (
        <p class="notice warn">{`This includes ${count(picked.protected.length, "protected file")}.`}</p>
      )}
    </ApplyButton>
  );
}

export function ApplyEverything({ target, ignored }: { target: ApplyTarget; ignored: number }): VNode {
  return (
    <ApplyButton target={target} label="Apply everything…" title="Apply the draft" ignored={ignored}>
      <p>Its changed files and its commits are merged with your work. Protected files stay in the draft.</p>
    </ApplyButton>
  );
}

interface ApplyButtonProps {
  readonly target: ApplyTarget;
  readonly label: string;
  readonly title: string;
  readonly picked?: PickedFiles;
  /** How many ignored files can be asked for. */
  readonly ignored?: number;
  readonly children: ComponentChildren;
}

function ApplyButton({ label, title, children, ...options }: ApplyButtonProps): VNode {
  const { target, picked } = options;
  const action = (form: FormData): Promise<string> =>
    apply(target, { picked, ignored: form.has("ignored"), force: form.has("force") });
  return (
    <ConfirmButton label={label} title={title} confirm="Apply" action={action}>
      {children}
      <ApplyOptions {...options} />
    </ConfirmButton>
  );
}

/** It exists only while its dialog is open, so both options start out off each time. */
function ApplyOptions({
  target,
  picked,
  ignored = 0,
}: Pick<ApplyButtonProps, "target" | "picked" | "ignored">): VNode {
  const [options, setOptions] = useState({ ignored: false, force: false });
  const option = (name: keyof typeof options, label: string): VNode => (
    <label class="check">
      <input
        type="checkbox"
        name={name}
        checked={options[name]}
        onChange={({ currentTarget }) => setOptions({ ...options, [name]: currentTarget.checked })}
      />
      {label}
    </label>
  );
  return (
    <>
      {ignored > 0 && option("ignored", `Also apply ${count(ignored, "ignored file")}`)}
      {option("force", "On a conflict, replace my version with the draft’s")}
      <DryRun target={target} choice={{ picked, ...options }} />
    </>
  );
}

export function ApplyToBranch({ target }: { target: ApplyTarget }): VNode {
  return (
    <ConfirmButton
      label="Apply to a new branch…"
      title="Apply the draft to a new branch"
      confirm="Create the branch"
      action={(form) => apply(target, { branch: String(form.get("branch")) })}
    >
      <p>
        The branch gets the draft’s commits, and one more for its uncommitted files. Your files stay as they
        are.
      </p>
      <label class="field">
        Branch name
        <input name="branch" required maxLength={200} autocomplete="off" />
      </label>
    </ConfirmButton>
  );
}

export function FinishApply({ target }: { target: ApplyTarget }): VNode {
  return (
    <ConfirmButton
      label="Finish the apply…"
      title="Finish the apply"
      confirm="Finish"
      action={() => apply(target, {})}
    >
      <DryRun target={target} choice={{}} />
    </ConfirmButton>
  );
}
