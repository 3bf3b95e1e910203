// Entry point of the detached process that delivers an agent's queued anchors. Whatever it cannot deliver
// stays queued until the next checkpoint.
import { drainQueue, type UploadQueue } from "../../base/uploader.js";
import { type SqliteChain, withChain } from "../chain.js";
import { ATTEMPT_MS_MAX, deliverAnchor } from "./anchoring.js";
import { serviceName } from "./model.js";
import { needsAnchorUploader } from "./queue.js";
import { readAnchorSettings } from "./settings.js";

/** Each service has its own row in the queue, and so its own lease and retries. */
function queueFor(chain: SqliteChain, name: string): UploadQueue {
  return {
    attemptMs: ATTEMPT_MS_MAX,
    renewLease: (untilMs) =>
      chain.write(({ anchors }) => {
        anchors.setLease(name, untilMs);
        return anchors.requests().some(({ service }) => service === name);
      }),
    releaseLease: () => chain.write(({ anchors }) => anchors.setLease(name, 0)),
    async attempt() {
      // The operator may have removed or changed the service since the last attempt.
      const service = readAnchorSettings(chain.folder).services.find((each) => serviceName(each) === name);
      if (service) return deliverAnchor(chain, service);
      await chain.write(({ anchors }) => anchors.drop(name));
      return "done";
    },
  };
}

const [home, agent] = process.argv.slice(2);
await withChain({ home, agent }, async (chain) => {
  if (!(await chain.read(() => true))) return;
  const debts = await chain.write(({ anchors }) => {
    const available = anchors.requests().filter(needsAnchorUploader);
    for (const { service } of available) anchors.setLease(service, Date.now() + ATTEMPT_MS_MAX);
    return available;
  });
  await Promise.all(debts.map(({ service }) => drainQueue(queueFor(chain, service))));
});
