import type { VNode } from "preact";
import { ConfirmButton, useAction } from "./actions.js";
import { agentPath, post } from "./api.js";

/** The button that opens or closes an agent's vault. It asks for the passphrase if the vault has one. */
export function VaultButton({
  agent,
  openedBy,
  isOpen,
}: {
  agent: string;
  openedBy: string | null;
  isOpen: boolean;
}): VNode {
  const { isBusy, act } = useAction();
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
  const action = (form: FormData): Promise<string> =>
    post(agentPath(agent, "/vault/open"), { passphrase: form.get("passphrase") ?? undefined });
  return (
    <ConfirmButton
      label="Open the vault…"
      title={`Open the vault of ${agent}`}
      confirm="Open"
      action={action}
    >
      <p>
        This console will be able to read the agent’s memories for ten minutes. Opening the vault is sealed in
        the agent’s record.
      </p>
      {openedBy === "passphrase" && (
        <label class="field">
          Passphrase
          <input type="password" name="passphrase" autocomplete="off" required />
        </label>
      )}
    </ConfirmButton>
  );
}
