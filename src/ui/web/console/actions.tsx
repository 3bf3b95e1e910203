// Building blocks for operator actions: their busy and error state, the confirmation dialog and the status
// message.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { Text } from "../shared/components.js";
import type { ApiError } from "./api.js";
import { ErrorNotice } from "./components.js";

const ANNOUNCE_EVENT = "lorica announce";
const SHOWN_FOR_MS = 6000;

/**
 * Tracks one operator action. `act` runs it, announces the message that it resolves to, and resolves to
 * whether it succeeded.
 */
export function useAction(): {
  isBusy: boolean;
  failure: ApiError | undefined;
  act(action: () => Promise<string>): Promise<boolean>;
} {
  const [state, setState] = useState<{ isBusy: boolean; failure?: ApiError }>({ isBusy: false });
  async function act(action: () => Promise<string>): Promise<boolean> {
    setState({ isBusy: true });
    try {
      dispatchEvent(new CustomEvent(ANNOUNCE_EVENT, { detail: await action() }));
      setState({ isBusy: false });
      return true;
    } catch (failure) {
      setState({ isBusy: false, failure: failure as ApiError });
      return false;
    }
  }
  return { isBusy: state.isBusy, failure: state.failure, act };
}

/** Shows the result of the latest action for a few seconds, in a live region that screen readers announce. */
export function Announcer(): VNode {
  const [announcement, setAnnouncement] = useState<{ text: string }>();
  useEffect(() => {
    const onAnnounce = (event: Event): void =>
      setAnnouncement({ text: (event as CustomEvent<string>).detail });
    addEventListener(ANNOUNCE_EVENT, onAnnounce);
    const timer = setTimeout(() => setAnnouncement(undefined), SHOWN_FOR_MS);
    return () => {
      removeEventListener(ANNOUNCE_EVENT, onAnnounce);
      clearTimeout(timer);
    };
  }, [announcement]);
  return (
    <div class="announcer" role="status">
      {announcement && <Text>{announcement.text}</Text>}
    </div>
  );
}

interface DialogProps {
  readonly title: string;
  readonly confirm: string;
  readonly children: ComponentChildren;
  /** Performs the action with the dialog's form fields, and resolves to the message to announce. */
  action(form: FormData): Promise<string>;
}

/** A button that opens a confirmation dialog. `name` is its accessible name, if `label` is not enough. */
export function ConfirmButton({
  label,
  name,
  isDestructive,
  ...dialogProps
}: DialogProps & { label: string; name?: string; isDestructive?: boolean }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        class={isDestructive ? "danger" : ""}
        aria-label={name}
        onClick={() => setOpen(true)}
      >
        {label}
      </button>
      {isOpen && <Dialog {...dialogProps} onClose={() => setOpen(false)} />}
    </>
  );
}

function Dialog({ title, confirm, children, action, onClose }: DialogProps & { onClose(): void }): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  const { isBusy, failure, act } = useAction();
  useEffect(() => dialog.current?.showModal(), []);
  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    if (await act(() => action(form))) dialog.current?.close();
  }
  return (
    <dialog ref={dialog} class="card" aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2 id={id}>
          <Text>{title}</Text>
        </h2>
        {children}
        {failure && <ErrorNotice failure={failure} />}
        <div class="row end">
          {isBusy && <span class="quiet">Working…</span>}
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class="primary" disabled={isBusy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}
