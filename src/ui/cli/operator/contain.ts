// `lorica contain`, and `lorica release`, which sets level 0.
import { redactText } from "../../../base/secrets.js";
import { shortId } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import { liveRuns } from "../../../sandbox/workspace/run-markers.js";
import { requireRecords, withAgent } from "../../../warden/operator/open-agent.js";
import { setContainmentLevel, waitUntilLevelApplied } from "../../../warden/operator/set-level.js";
import { parseLevel } from "../arguments/numbers.js";
import { EXIT, print, printNote } from "../terminal/output.js";

export async function contain(given: string, flags: { agent?: string; reason?: string }): Promise<void> {
  const level = parseLevel(given);
  await withAgent(flags.agent, async (agent) => {
    await requireRecords(agent);
    const { home, name } = agent;
    const runs = liveRuns(home, name);
    const { sequence, fleetHold: hold } = await setContainmentLevel(
      agent,
      level,
      redactText(flags.reason ?? "", []),
    );
    if (hold) {
      process.exitCode = EXIT.checkFailed;
      return printNote(
        `lorica: the order is sealed, but the fleet keeps agent ${name} at ${levelName(hold.level)} (${hold.cause})`,
        `  ${hold.remedy}`,
      );
    }
    print(`Agent ${name} is at ${levelName(level)}.`);
    for (const { id } of runs) {
      if (await waitUntilLevelApplied(agent, id, sequence)) print(`  in force for run ${shortId(id)}`);
      else {
        printNote(
          `lorica: run ${shortId(id)} has not confirmed it; its warden may be suspended, or terminating it`,
        );
        process.exitCode = EXIT.checkFailed;
      }
    }
  });
}
