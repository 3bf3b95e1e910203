import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { redactText } from "../../base/secrets.js";
import type { Level } from "../../policy/containment/standing.js";
import { holdOn } from "../../policy/orders/holds.js";
import { decode } from "../../record/decode.js";
import { shortId } from "../../record/describe/phrases.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { LEVEL_NAMES, levelName } from "../../record/events.js";
import { isRunning, liveRuns } from "../../sandbox/workspace/run-marks.js";
import { orderLevel } from "../../warden/level/standing.js";
import { type OpenAgent, requireRecords, withAgent } from "../../warden/operator/open-agent.js";
import { EXIT, print, tell } from "./output.js";

const PATIENCE_MS = 5000;

export async function contain(given: string, flags: { agent?: string; reason?: string }): Promise<void> {
  const level = parseLevel(given);
  await withAgent(flags.agent, async (agent) => {
    await requireRecords(agent);
    const { home, name, ledger, operator } = agent;
    const runs = liveRuns(home, name);
    const order = await orderLevel(ledger, home, operator, level, redactText(flags.reason ?? "", []));
    const hold = holdOn(home, name, false);
    if (hold.level > level) {
      process.exitCode = EXIT.checkFailed;
      return tell(
        `lorica: the order is sealed, but the fleet keeps agent ${name} at ${levelName(hold.level)} (${hold.cause})`,
        `  ${hold.cure}`,
      );
    }
    print(`Agent ${name} is at ${levelName(level)}.`);
    for (const { id } of runs) {
      if (await hasObeyed(agent, id, order.sequence)) print(`  in force for run ${shortId(id)}`);
      else {
        tell(
          `lorica: run ${shortId(id)} has not confirmed it; its warden may be suspended, or terminating it`,
        );
        process.exitCode = EXIT.checkFailed;
      }
    }
  });
}

export function parseLevel(text: string): Level {
  const level = LEVEL_NAMES.findIndex((name, index) =>
    [name, `${index}`, `l${index}`].includes(text.toLowerCase()),
  );
  if (level >= 0) return level as Level;
  throw new LoricaError(
    "USAGE",
    `"${text}" is not a level`,
    `the levels are ${LEVEL_NAMES.map((_, index) => levelName(index)).join(", ")}`,
  );
}

async function hasObeyed(
  { home, ledger }: OpenAgent,
  session: string,
  afterSequence: number,
): Promise<boolean> {
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(25)) {
    for await (const { record } of ledger.read({ session, domain: RUN_DOMAIN, afterSequence })) {
      if (decode(record).kind === "run/level") return true;
    }
    if (!isRunning(home, session)) return true;
  }
  return false;
}
