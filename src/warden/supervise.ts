import type { Constitution } from "../constitution/index.js";
import { Egress } from "../egress/index.js";
import { errorMessage } from "../errors.js";
import { describeErrno, type Limiter, type Sandbox } from "../sandbox/index.js";
import type { Boundary } from "./boundary.js";
import { judge } from "./observations.js";
import type { Closing, Happening } from "./records.js";

// Listening for SIGUSR1 also keeps it from opening Node's debugger in the warden.
const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;
const GRACE_MS = 2000;
const ENDED_BY_LORICA = 125;

interface Parts {
  readonly sandbox: Sandbox;
  readonly limiter: Limiter;
  readonly boundary: Boundary;
  readonly network: Constitution["network"];
  readonly record: { add(happening: Happening): void; room(): Promise<void> };
  /** Seals the run's opening. The command starts only once it has. */
  open(): Promise<void>;
}

export type Ending = Pick<Closing, "code" | "limit" | "error">;

/** Passes the user's signals on, until the returned function is called. None of them ends the warden. */
export function forwardSignals(sandbox: Sandbox): () => void {
  const forward = (signal: NodeJS.Signals): void => sandbox.signal(signal);
  for (const signal of FORWARDED_SIGNALS) process.on(signal, forward);
  return () => {
    for (const signal of FORWARDED_SIGNALS) process.off(signal, forward);
  };
}

/** Runs the command in a sandbox that stands ready, until nothing of it is left. Throws if it never started. */
export async function supervise({
  sandbox,
  limiter,
  boundary,
  network,
  record,
  open,
}: Parts): Promise<Ending> {
  const egress = new Egress(network, sandbox.edge, record);
  let ended: Ending | undefined;
  let grace: NodeJS.Timeout | undefined;

  function end(cause: Omit<Ending, "code">): void {
    ended ??= { code: ENDED_BY_LORICA, ...cause };
    if (cause.limit !== "time") sandbox.kill();
    else if (!grace) {
      sandbox.signal("SIGTERM");
      grace = setTimeout(() => sandbox.kill(), GRACE_MS);
    }
  }

  try {
    await egress.open();
    await open();
    limiter.watch(sandbox.root, (limit) => end({ limit }));
    boundary.tripwire.watch((path) =>
      end({ error: `${path} was replaced, and could no longer be kept out of reach` }),
    );
    const ending = await sandbox
      .run({
        room: record.room,
        observe(observation) {
          const event = judge(observation, boundary);
          if (event) record.add(event);
        },
        connect: (attempt) => egress.judge(attempt),
        unanswered: (attempt) => egress.noteUnanswered(attempt),
      })
      .then(
        ({ code, startErrno }) => ({ code, error: startErrno ? describeErrno(startErrno) : undefined }),
        (error) => ({ code: ENDED_BY_LORICA, error: errorMessage(error) }),
      );
    return ended ?? (limiter.outOfMemory ? { code: ENDED_BY_LORICA, limit: "memory" } : ending);
  } finally {
    limiter.release();
    boundary.tripwire.release();
    clearTimeout(grace);
    await egress.close();
  }
}
