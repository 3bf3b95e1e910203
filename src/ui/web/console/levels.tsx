// The Contain and Release buttons, with their dialogs.
import type { VNode } from "preact";
import { levelName } from "../../../record/events.js";
import { ConfirmButton } from "./actions.js";
import { agentPath, post } from "./api.js";

const EFFECTS = [
  [1, "Records in more detail."],
  [2, "Only essential hosts; changes need approval."],
  [3, "No network access, and no gated calls."],
  [4, "Every process stops until you release it."],
  [5, "Every process is killed."],
] as const;

/**
 * `target` is an agent or, in a fleet, also a machine or `*` for every agent. `name` is how it is displayed.
 */
interface TargetProps {
  readonly target: string;
  readonly name: string;
}

function setLevel(target: string, level: number, form: FormData): Promise<string> {
  return post(agentPath(target, "/level"), { level, reason: form.get("reason") });
}

function ReasonField(): VNode {
  return (
    <label class="field">
      Reason (sealed in the record)
      <input name="reason" maxLength={500} autocomplete="off" />
    </label>
  );
}

export function ContainButton({ target, name, label = "Contain…" }: TargetProps & { label?: string }): VNode {
  return (
    <ConfirmButton
      label={label}
      name={`Contain ${name}`}
      title={`Contain ${name}`}
      confirm="Contain"
      action={(form) => setLevel(target, Number(form.get("level")), form)}
    >
      <fieldset class="stack choices">
        <legend class="unseen">Level</legend>
        {EFFECTS.map(([level, effect]) => (
          <label key={level}>
            <input type="radio" name="level" value={level} defaultChecked={level === 4} />
            <span>
              <b>{levelName(level)}</b> <span class="quiet">{effect}</span>
            </span>
          </label>
        ))}
      </fieldset>
      <ReasonField />
    </ConfirmButton>
  );
}

export function ReleaseButton({ target, name }: TargetProps): VNode {
  return (
    <ConfirmButton
      label="Release…"
      name={`Release ${name}`}
      title={`Release ${name}`}
      confirm="Release"
      action={(form) => setLevel(target, 0, form)}
    >
      <p>Frozen processes resume, and the agent may again do everything that its constitution allows.</p>
      <ReasonField />
    </ConfirmButton>
  );
}
