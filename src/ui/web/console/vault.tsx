import type { VNode } from "preact";
import { Asking, useAct } from "./acts.js";
import { agentPath, post } from "./api.js";

export function VaultSwitch({
  agent,
  openedBy,
  isOpen,
}: {
  agent: string;
  openedBy: string | null;
  isOpen: boolean;
}): VNode {
  const { isBusy, act } = useAct();
  if (isOpen)
    return (
      <button
        type="button"
        disabled={isBusy}
        onClick={() => act(() => post(agentPath(agent, "/vault/close")))}
      >
        Close the vault
      </button>
    );
  const work = (form: FormData): Promise<string> =>
    post(agentPath(agent, "/vault/open"), { passphrase: form.get("passphrase") ?? undefined });
  return (
    <Asking label="Open the vault…" title={`Open the vault of ${agent}`} confirm="Open" work={work}>
      <p>
        For ten minutes this console can read what the agent remembers. That you opened it is sealed in its
        record.
      </p>
      {openedBy === "passphrase" && (
        <label class="field">
          Passphrase
          <input type="password" name="passphrase" autocomplete="off" required />
        </label>
      )}
    </Asking>
  );
}
