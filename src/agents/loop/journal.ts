// Writes the records that open and close a task. They are its only state, so after a crash the next process
// can read them and resume.
import { randomUUID } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { isRedacted, redactText } from "../../base/secrets.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import { TASK_DOMAIN } from "../../record/envelope.js";
import type { Account, Fields } from "../../record/events.js";
import { taskRecord } from "../../record/tasks.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import { deriveRecordId } from "../../warden/session/records.js";
import { amendAccount } from "./account.js";
import { type AttemptRecords, readSealedSteps, type SealedStep } from "./transcript.js";

const LOOK_BACK_RECORDS = 1000;

/** One attempt at a task. An interrupted task has several. */
export interface TaskAttempt {
  readonly task: string;
  /** The id of its opening record. */
  readonly id: string;
  /** The steps of earlier attempts. */
  readonly earlier: readonly SealedStep[];
  readonly account: Account;
}

type AttemptResult = Omit<Fields<"task/end">, keyof Account | "task"> & { readonly tau?: number | undefined };

export class TaskJournal {
  /** `holdsOwnCredits` is false for a member of a society, whose credits the society holds. */
  constructor(
    private readonly services: AgentServices,
    private readonly holdsOwnCredits: boolean,
  ) {}

  /**
   * Opens an attempt. Unless `isFresh`, it resumes the latest task with the same text if that was
   * interrupted.
   */
  async begin(text: string, core: string | null, isFresh: boolean): Promise<TaskAttempt> {
    const { gate, ledger, texts, session, secrets, spec } = this.services;
    gate.keepFingerprints();
    await this.#closeAbandoned();
    const kept = redactText(text, secrets);
    const attempts = isFresh ? [] : await this.#unfinished(text);
    const last = attempts.at(-1);
    if (last && !last.end) throw busyError();
    const earlier = (
      await Promise.all(attempts.map((attempt) => readSealedSteps(this.services, attempt)))
    ).flat();
    // This id is derived, so if two processes resume the same task, the second finds it taken.
    const id = last?.end ? idAfter(last.end.record.id) : randomUUID();
    const task = last ? last.begin.task : id;
    const owner = { run: session.id, call: task, retentionMs: spec.constitution.record.retentionMs };
    if (isRedacted(kept)) await texts.keepFingerprint(text, owner);
    const entry = { kind: "task/begin", task, text: await texts.keep(kept, owner), core } as const;
    const account = await amendAccount(ledger, (before) => ({
      ...taskRecord(session, { ...before, ...entry }, last ? "task resumed" : "task begun"),
      id,
    }));
    if ((await ledger.newest({ id }))?.context.session_id !== session.id) throw busyError();
    return { task, id, earlier, account };
  }

  end({ task, id }: Pick<TaskAttempt, "task" | "id">, { tau, ...ending }: AttemptResult): Promise<Account> {
    const { ledger, session } = this.services;
    return amendAccount(ledger, (before) => {
      const entry = {
        ...this.#charged(before, ending),
        tau: tau ?? before.tau,
        kind: "task/end",
        task,
        ...ending,
      } as const;
      return { ...taskRecord(session, entry, `task ${ending.status}`), id: idAfter(id) };
    });
  }

  /** Charges for learning that was done outside any task. */
  charge(learning: number): Promise<Account> {
    const { ledger, session } = this.services;
    return amendAccount(ledger, (before) => {
      const account = this.#charged(before, { inference: 0, learning, reward: 0 });
      return taskRecord(
        session,
        { ...account, kind: "task/study" },
        `credits spent on learning: ${learning}`,
      );
    });
  }

  #charged(
    { credits, spent, tau }: Account,
    costs: Pick<AttemptResult, "inference" | "learning" | "reward">,
  ): Account {
    const { inference, learning, reward } = costs;
    return {
      credits: this.holdsOwnCredits ? credits - inference - learning + reward : credits,
      spent: { inference: spent.inference + inference, learning: spent.learning + learning },
      tau,
    };
  }

  /** Closes the attempts whose process has died, and charges the tokens that they used. */
  async #closeAbandoned(): Promise<void> {
    const { ledger, spec } = this.services;
    for (const { begin, end } of await this.#recentAttempts()) {
      const session = begin.run ?? "";
      if (end || isRunning(spec.home, session)) continue;
      let inference = 0;
      for await (const { record } of ledger.read({
        session,
        type: "chat",
        afterSequence: begin.record.sequence,
      })) {
        const usage = decodeAs(record, "gate/outcome")?.usage;
        if (usage) inference += usage.input + usage.output;
      }
      const ending = {
        status: "interrupted",
        checked: false,
        steps: 0,
        tools: [],
        learning: 0,
        reward: 0,
      } as const;
      await this.end({ task: begin.task, id: begin.record.id }, { ...ending, inference });
    }
  }

  /** Reads the recent attempts, oldest first. */
  async #recentAttempts(): Promise<AttemptRecords[]> {
    const records = new Map<string, SealedCapsule>();
    const query = { domain: TASK_DOMAIN, newestFirst: true, limit: LOOK_BACK_RECORDS };
    for await (const { record } of this.services.ledger.read(query)) records.set(record.id, record);
    const begins = [...records.values()].flatMap((record) => decodeAs(record, "task/begin") ?? []);
    return begins
      .reverse()
      .map((begin) => ({ begin, end: decodeAs(records.get(idAfter(begin.record.id)), "task/end") }));
  }

  /** Returns the attempts at the latest task with this text, or none if that task finished. */
  async #unfinished(text: string): Promise<AttemptRecords[]> {
    const attempts = await this.#recentAttempts();
    const isOpen = ({ end }: AttemptRecords): boolean =>
      !end || ["interrupted", "bankrupt"].includes(end.status);
    const ofTask = (attempt: AttemptRecords): AttemptRecords[] =>
      attempts.filter(({ begin }) => begin.task === attempt.begin.task);
    const firstOpen = attempts.findIndex(isOpen);
    for (const attempt of firstOpen < 0 ? [] : attempts.slice(firstOpen).reverse()) {
      const isSame = await this.#hasText(attempt.begin, text);
      if (isSame) return isOpen(attempt) ? ofTask(attempt) : [];
      // The last task may be this one. Reading its steps throws if they have been erased.
      if (isSame === undefined && attempt === attempts.at(-1) && isOpen(attempt))
        for (const each of ofTask(attempt)) await readSealedSteps(this.services, each);
    }
    return [];
  }

  /**
   * Whether the task has this text, or undefined if that has been erased. A redacted text is compared by its
   * salted hash, since two tasks may differ only in a secret.
   */
  async #hasText(beginning: Fields<"task/begin">, text: string): Promise<boolean | undefined> {
    const { texts } = this.services;
    const kept = await texts.text(beginning.text);
    if (typeof kept !== "string") return undefined;
    return isRedacted(kept) ? (await texts.fingerprintOf(beginning.task))?.(text) : kept === text;
  }
}

/** Derives the id of the record that follows another, so that only one such record can ever be appended. */
function idAfter(id: string): string {
  return deriveRecordId(`after ${id}`);
}

function busyError(): LoricaError {
  return new LoricaError(
    "TASK_BUSY",
    "another process is already working on this task",
    "use --fresh to run it a second time in parallel",
  );
}
