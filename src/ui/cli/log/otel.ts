import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { findRun, requireRecords } from "../../../warden/operator/open-agent.js";
import { withAgentAndProgress } from "../arguments/agent.js";
import { parseTimeFlag } from "../arguments/times.js";
import { untilInterrupted } from "../terminal/input.js";
import { save } from "../terminal/out-file.js";
import { EXIT, printNote } from "../terminal/output.js";
import { isContinuation } from "../terminal/overwrite.js";
import { goesToFile } from "../terminal/progress.js";

interface Flags {
  readonly agent?: string;
  readonly endpoint?: string;
  readonly out?: string;
  readonly force?: boolean;
  readonly run?: string;
  readonly since?: string;
  readonly until?: string;
  readonly follow?: boolean;
}

export async function otel(flags: Flags): Promise<void> {
  const { out = "-" } = flags;
  if (flags.follow && out !== "-")
    throw new LoricaError("USAGE", "--out writes its file only at the end", "use --follow --out - > FILE");
  const since = flags.since === undefined ? undefined : new Date(parseTimeFlag("--since", flags.since));
  const until = flags.until === undefined ? undefined : new Date(parseTimeFlag("--until", flags.until));
  const wantsProgress = !flags.follow && (flags.endpoint !== undefined || goesToFile(out));
  const { Collector } = await import("../../otel/collector.js");
  const { readOtelSettings } = await import("../../otel/settings.js");
  const { Telemetry } = await import("../../otel/telemetry.js");
  await withAgentAndProgress(flags.agent, wantsProgress, async (agent) => {
    const settings = readOtelSettings(agent.name, flags);
    const hosts = [...new Set([...settings.destinations.values()].map(({ url }) => url.host))].join(" and ");
    if (!flags.follow) await requireRecords(agent);
    const run = flags.run === undefined ? undefined : (await findRun(agent, flags.run)).run;
    const follow = flags.follow ? untilInterrupted() : undefined;
    if (follow)
      printNote(`Following agent ${agent.name}${hosts && `, and sending to ${hosts}`}. Ctrl-C ends it.`);

    const telemetry = new Telemetry(agent, settings);
    const batches = telemetry.batches({ run, since, until, follow });
    const collector = new Collector(settings.destinations, (note) => printNote(`lorica: ${note}`), follow);
    if (hosts) for await (const { signal, request } of batches) await collector.send(signal, request);
    else await save({ ...flags, out }, linesOf(batches), { mayOverwrite: isContinuation });

    const { counts, underWay } = telemetry;
    const made = `${count(counts.traces, "span")} and ${count(counts.metrics, "metric")} of agent ${agent.name}`;
    printNote(hosts ? `Sent ${made} to ${hosts}.` : `Wrote ${made}.`);
    if (underWay > 0) printNote(`Left out, as still under way: ${count(underWay, "span")}.`);
    if (collector.rejected > 0) process.exitCode = EXIT.checkFailed;
  });
}

async function* linesOf(batches: AsyncIterable<{ request: object }>): AsyncIterable<string> {
  for await (const { request } of batches) yield JSON.stringify(request);
}
