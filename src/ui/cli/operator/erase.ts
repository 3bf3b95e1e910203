import { HOSTS, hostNames } from "../../../agents/hosts/hosts.js";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { TASK_DOMAIN } from "../../../record/envelope.js";
import { TASKS_SESSION } from "../../../record/tasks.js";
import { recordAndErase } from "../../../warden/operator/erase-request.js";
import { requireRecords, withAgent } from "../../../warden/operator/open-agent.js";
import { parseTimeFlag } from "../arguments/times.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { describeLeftovers } from "./erase-leftovers.js";

interface Flags {
  readonly agent?: string;
  readonly call?: string;
  readonly run?: string;
  readonly before?: string;
  readonly all?: boolean;
  readonly json?: boolean;
}

export async function erase(flags: Flags): Promise<void> {
  if ([flags.call, flags.run, flags.before].every((flag) => flag === undefined) !== Boolean(flags.all))
    throw new LoricaError("USAGE", "say what to erase", "give --call, --run or --before, or else --all");
  const beforeMs = flags.before === undefined ? undefined : parseTimeFlag("--before", flags.before);
  await withAgent(flags.agent, async (agent) => {
    await requireRecords(agent);
    const { erased, files, left } = await recordAndErase(agent, { ...flags, beforeMs }, hostNames(HOSTS));
    if (flags.json) return printJson({ erased, files, left });
    const conversations = files > 0 ? ` and ${count(files, "file")} of hosts' conversations` : "";
    print(`Erased ${count(erased, "text")}${conversations}.`, ...describeLeftovers(left));
    if (await agent.ledger.newest({ domain: TASK_DOMAIN }))
      printNote(
        `lorica: the agent's memories of its tasks also hold their calls; see lorica memory forget --session ${TASKS_SESSION}`,
      );
  });
}
