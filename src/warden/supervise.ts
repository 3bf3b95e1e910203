import type { Constitution } from "../constitution/index.js";
import { Egress } from "../egress/index.js";
import type { Exit, Limiter, LimitName, Sandbox } from "../sandbox/index.js";
import type { Boundary } from "./boundary.js";
import { judge } from "./observations.js";
import type { Happening } from "./records.js";

// Listening for SIGUSR1 also keeps it from opening Node's debugger in the warden.
const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;
const GRACE_MS = 2000;

export interface Ending extends Exit {
  readonly limit?: LimitName;
}

interface Parts {
  readonly sandbox: Sandbox;
  readonly limiter: Limiter;
  readonly boundary: Boundary;
  readonly network: Constitution["network"];
  /** Seals the run's opening. The command starts only once it has. */
  open(): Promise<void>;
  note(happening: Happening): Promise<void> | undefined;
}

/** Passes the user's signals on, until the returned function is called. None of them ends the warden. */
export function forwardSignals(sandbox: Sandbox): () => void {
  const forward = (signal: NodeJS.Signals): void => sandbox.signal(signal);
  for (const signal of FORWARDED_SIGNALS) process.on(signal, forward);
  return () => {
    for (const signal of FORWARDED_SIGNALS) process.off(signal, forward);
  };
}

/** Runs the command in a sandbox that stands ready, until nothing of it is left. */
export async function supervise({ sandbox, limiter, boundary, network, open, note }: Parts): Promise<Ending> {
  const egress = new Egress(network, sandbox.edge, (event) => void note(event));
  let limit: LimitName | undefined;
  let grace: NodeJS.Timeout | undefined;
  try {
    await egress.open();
    await open();
    limiter.watch(sandbox.root, (exceeded) => {
      limit ??= exceeded;
      if (exceeded !== "time") sandbox.kill();
      else if (!grace) {
        sandbox.signal("SIGTERM");
        grace = setTimeout(() => sandbox.kill(), GRACE_MS);
      }
    });
    const exit = await sandbox.run({
      observe(observation) {
        const event = judge(observation, boundary);
        return event && note(event);
      },
      connect: (attempt) => egress.judge(attempt),
      unanswered: (attempt) => egress.noteUnanswered(attempt),
    });
    return { ...exit, limit: limit ?? (limiter.outOfMemory ? "memory" : undefined) };
  } finally {
    limiter.release();
    clearTimeout(grace);
    await egress.close();
  }
}
