// The entry point of the process that `DraftProcess` starts. It ends once the console has disconnected and its
// work is done.
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { SerialQueue } from "../../../base/serial-queue.js";
import { openAgentStores } from "../../../warden/operator/open-agent.js";
import { makeRoom } from "../../../warden/operator/snapshot.js";
import type { DraftAnswer, DraftMessage } from "./draft-process.js";
import { DRAFT_VIEWS } from "./draft-views.js";

const queue = new SerialQueue();

async function perform({ home, agent: name, view, request }: DraftMessage): Promise<unknown> {
  const agent = openAgentStores(home, name);
  try {
    makeRoom(agent);
    return await DRAFT_VIEWS[view](agent, request as never);
  } finally {
    await agent.close();
  }
}

function toFailure(error: unknown): DraftAnswer {
  const hint = error instanceof LoricaError ? error.hint : undefined;
  return { failure: { code: errorCode(error) ?? "CONSOLE_FAILED", message: errorMessage(error), hint } };
}

process.on("message", (message: DraftMessage) =>
  queue.run(async () => {
    if (!process.connected) return;
    const answer = await perform(message).then((result) => ({ result }), toFailure);
    process.send?.(answer, () => {}); // The console may have ended meanwhile.
  }),
);
