import type { VNode } from "preact";
import { levelName } from "../../../record/events.js";
import { Asking } from "./acts.js";
import { agentPath, post } from "./api.js";

const EFFECTS = [
  [1, "Records in more detail."],
  [2, "Only essential hosts; changes need approval."],
  [3, "No network, and no gated call."],
  [4, "Every process stops until you release it."],
  [5, "Every process is killed."],
] as const;

/** `target` is an agent or, in a fleet, a machine or `*`. */
interface Subject {
  readonly target: string;
  readonly name: string;
}

function order(target: string, level: number, form: FormData): Promise<string> {
  return post(agentPath(target, "/level"), { level, reason: form.get("reason") });
}

function Reason(): VNode {
  return (
    <label class="field">
      Why (it is sealed in the record)
      <input name="reason" maxLength={500} autocomplete="off" />
    </label>
  );
}

export function Contain({ target, name, label = "Contain…" }: Subject & { label?: string }): VNode {
  return (
    <Asking
      label={label}
      name={`Contain ${name}`}
      title={`Contain ${name}`}
      confirm="Contain"
      work={(form) => order(target, Number(form.get("level")), form)}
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
      <Reason />
    </Asking>
  );
}

export function Release({ target, name }: Subject): VNode {
  return (
    <Asking
      label="Release…"
      name={`Release ${name}`}
      title={`Release ${name}`}
      confirm="Release"
      work={(form) => order(target, 0, form)}
    >
      <p>What was frozen runs on, with all that its constitution allows.</p>
      <Reason />
    </Asking>
  );
}
