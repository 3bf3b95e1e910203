// A task has no state but its records, so whoever comes after a crash reads them and goes on.
import { randomUUID } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { isRedacted, redactText } from "../../base/secrets.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import { TASK_DOMAIN } from "../../record/envelope.js";
import type { Account, Fields } from "../../record/events.js";
import { taskRecord } from "../../record/tasks.js";
import { isRunning } from "../../sandbox/workspace/run-marks.js";
import type { Oversight } from "../../warden/oversight.js";
import { recordIdFrom } from "../../warden/records.js";
import { amendAccount } from "./account.js";
import { type SealedStep, type Span, stepsIn } from "./transcript.js";

const LOOK_BACK_RECORDS = 1000;

/** One go at a task, from a beginning to an end. */
export interface Stint {
  readonly task: string;
  /** Of its first record. */
  readonly id: string;
  /** What earlier stints did. */
  readonly earlier: readonly SealedStep[];
  readonly account: Account;
}

type Ending = Omit<Fields<"task/end">, keyof Account | "task"> & { readonly tau?: number | undefined };

export class Journal {
  /** `paysItself` is false for a member of a society, which keeps its credits. */
  constructor(
    private readonly oversight: Oversight,
    private readonly paysItself: boolean,
  ) {}

  async begin(text: string, core: string | null, isFresh: boolean): Promise<Stint> {
    const { gate, ledger, texts, session, secrets, setting } = this.oversight;
    gate.keepFingerprints();
    await this.#closeAbandoned();
    const kept = redactText(text, secrets);
    const spans = isFresh ? [] : await this.#unfinished(text);
    const last = spans.at(-1);
    if (last && !last.end) throw busy();
    const earlier = (await Promise.all(spans.map((span) => stepsIn(this.oversight, span)))).flat();
    // Of two processes that take up one task, the second finds this id taken.
    const id = last?.end ? idAfter(last.end.record.id) : randomUUID();
    const task = last ? last.begin.task : id;
    const owner = { run: session.id, call: task, retentionMs: setting.constitution.record.retentionMs };
    if (isRedacted(kept)) await texts.keepFingerprint(text, owner);
    const entry = { kind: "task/begin", task, text: await texts.keep(kept, owner), core } as const;
    const account = await amendAccount(ledger, (before) => ({
      ...taskRecord(session, { ...before, ...entry }, last ? "task resumed" : "task begun"),
      id,
    }));
    if ((await ledger.newest({ id }))?.context.session_id !== session.id) throw busy();
    return { task, id, earlier, account };
  }

  end({ task, id }: Pick<Stint, "task" | "id">, { tau, ...ending }: Ending): Promise<Account> {
    const { ledger, session } = this.oversight;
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

  /** For learning that belongs to no task. */
  charge(learning: number): Promise<Account> {
    const { ledger, session } = this.oversight;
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
    costs: Pick<Ending, "inference" | "learning" | "reward">,
  ): Account {
    const { inference, learning, reward } = costs;
    return {
      credits: this.paysItself ? credits - inference - learning + reward : credits,
      spent: { inference: spent.inference + inference, learning: spent.learning + learning },
      tau,
    };
  }

  /** A crash is no way to think for free. */
  async #closeAbandoned(): Promise<void> {
    const { ledger, setting } = this.oversight;
    for (const { begin, end } of await this.#spans()) {
      const session = begin.run ?? "";
      if (end || isRunning(setting.home, session)) continue;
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

  /** Oldest first. */
  async #spans(): Promise<Span[]> {
    const records = new Map<string, SealedCapsule>();
    const query = { domain: TASK_DOMAIN, newestFirst: true, limit: LOOK_BACK_RECORDS };
    for await (const { record } of this.oversight.ledger.read(query)) records.set(record.id, record);
    const begins = [...records.values()].flatMap((record) => decodeAs(record, "task/begin") ?? []);
    return begins
      .reverse()
      .map((begin) => ({ begin, end: decodeAs(records.get(idAfter(begin.record.id)), "task/end") }));
  }

  /** The stints of the latest task with that text, unless it came to an end. */
  async #unfinished(text: string): Promise<Span[]> {
    const spans = await this.#spans();
    const isOpen = ({ end }: Span): boolean => !end || ["interrupted", "bankrupt"].includes(end.status);
    const ofTask = (span: Span): Span[] => spans.filter(({ begin }) => begin.task === span.begin.task);
    const firstOpen = spans.findIndex(isOpen);
    for (const span of firstOpen < 0 ? [] : spans.slice(firstOpen).reverse()) {
      const isSame = await this.#hasText(span.begin, text);
      if (isSame) return isOpen(span) ? ofTask(span) : [];
      // The last task may be this very one. Reading its steps throws if it did something that is now erased.
      if (isSame === undefined && span === spans.at(-1) && isOpen(span))
        for (const each of ofTask(span)) await stepsIn(this.oversight, each);
    }
    return [];
  }

  /** Undefined if that can no longer be told. Two tasks may differ only in a part that is kept redacted. */
  async #hasText(beginning: Fields<"task/begin">, text: string): Promise<boolean | undefined> {
    const { texts } = this.oversight;
    const kept = await texts.text(beginning.text);
    if (typeof kept !== "string") return undefined;
    return isRedacted(kept) ? (await texts.fingerprintOf(beginning.task))?.(text) : kept === text;
  }
}

function idAfter(id: string): string {
  return recordIdFrom(`after ${id}`);
}

function busy(): LoricaError {
  return new LoricaError(
    "TASK_BUSY",
    "another process is working on this very task",
    "to do it again beside that: --fresh",
  );
}
