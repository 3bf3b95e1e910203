import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import { Text } from "../shared/parts.js";
import type { Failure } from "./api.js";
import { Trouble } from "./pieces.js";

const SAID = "lorica said";
const SHOWN_FOR_MS = 6000;

/** Carries out an operator's act, one at a time, and tells what came of it. */
export function useAct(): {
  isBusy: boolean;
  failure: Failure | undefined;
  act(work: () => Promise<string>): Promise<boolean>;
} {
  const [state, setState] = useState<{ isBusy: boolean; failure?: Failure }>({ isBusy: false });
  async function act(work: () => Promise<string>): Promise<boolean> {
    setState({ isBusy: true });
    try {
      dispatchEvent(new CustomEvent(SAID, { detail: await work() }));
      setState({ isBusy: false });
      return true;
    } catch (failure) {
      setState({ isBusy: false, failure: failure as Failure });
      return false;
    }
  }
  return { isBusy: state.isBusy, failure: state.failure, act };
}

export function Announcer(): VNode {
  const [said, setSaid] = useState<{ words: string }>();
  useEffect(() => {
    const hear = (event: Event): void => setSaid({ words: (event as CustomEvent<string>).detail });
    addEventListener(SAID, hear);
    const timer = setTimeout(() => setSaid(undefined), SHOWN_FOR_MS);
    return () => {
      removeEventListener(SAID, hear);
      clearTimeout(timer);
    };
  }, [said]);
  return (
    <div class="announcer" role="status">
      {said && <Text>{said.words}</Text>}
    </div>
  );
}

interface Question {
  readonly title: string;
  readonly confirm: string;
  readonly children: ComponentChildren;
  work(form: FormData): Promise<string>;
}

/** A button that asks before it acts. */
export function Asking({
  label,
  name,
  isGrave,
  ...question
}: Question & { label: string; name?: string; isGrave?: boolean }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={isGrave ? "danger" : ""} aria-label={name} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...question} onClose={() => setOpen(false)} />}
    </>
  );
}

function Dialog({ title, confirm, children, work, onClose }: Question & { onClose(): void }): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  const { isBusy, failure, act } = useAct();
  useEffect(() => dialog.current?.showModal(), []);
  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    if (await act(() => work(form))) dialog.current?.close();
  }
  return (
    <dialog ref={dialog} class="card" aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <h2 id={id}>
          <Text>{title}</Text>
        </h2>
        {children}
        {failure && <Trouble failure={failure} />}
        <div class="row end">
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
