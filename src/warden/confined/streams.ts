import type { Readable, Writable } from "node:stream";
import type { Sandbox } from "../../sandbox/launcher/launcher.js";

type Keep = (chunk: Buffer) => void;

/** Stands between a command and a terminal that may go away. Resolves once the command's output has ended. */
export function relayStreams({ pipes }: Sandbox, keep: Keep | undefined): Promise<unknown> {
  pipes.stdin.on("error", () => {}); // It need not read.
  if (process.stdin.isTTY) pipes.stdin.end();
  else process.stdin.on("error", () => pipes.stdin.end()).pipe(pipes.stdin);
  return Promise.all([
    relay(pipes.stdout, process.stdout, keep),
    relay(pipes.stderr, process.stderr, keep),
  ]).finally(() => process.stdin.destroy());
}

export function collectOutput({ pipes }: Sandbox, hear: (chunk: Buffer) => void): Promise<unknown> {
  pipes.stdin.on("error", () => {}).end();
  return Promise.all([pipes.stdout, pipes.stderr].map((output) => output.forEach(hear)));
}

/** What can no longer be written is dropped, so that the command never notices. */
async function relay(from: Readable, to: Writable, keep: Keep | undefined): Promise<void> {
  for await (const chunk of from) {
    keep?.(chunk);
    await new Promise((written) => to.write(chunk, written));
  }
}
