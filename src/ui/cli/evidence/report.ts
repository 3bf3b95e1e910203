import { once } from "node:events";
import { count, shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { findRun, requireRecords } from "../../../warden/operator/open-agent.js";
import { makeReport } from "../../report/write.js";
import { withAgentAndProgress } from "../arguments/agent.js";
import { parseTimeFlag } from "../arguments/times.js";
import { readCheckpoints } from "../arguments/trust.js";
import { type OutFlags, OWNER_ONLY, saveFile } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";
import { isSamePage } from "../terminal/overwrite.js";
import { operatorKeyLines } from "./keys.js";

interface ReportFlags extends OutFlags {
  readonly run?: string;
  readonly since?: string;
  readonly until?: string;
  readonly withText?: boolean;
  readonly checkpoint?: readonly string[];
  readonly agent?: string;
}

export async function report({
  out,
  force,
  run,
  since,
  until,
  withText = false,
  ...flags
}: ReportFlags): Promise<void> {
  const sinceMs = since === undefined ? null : Math.floor(parseTimeFlag("--since", since));
  const untilMs = until === undefined ? null : Math.floor(parseTimeFlag("--until", until));
  if (sinceMs !== null && untilMs !== null && sinceMs > untilMs)
    throw new LoricaError("USAGE", "--since is later than --until");
  const checkpoints = await readCheckpoints(flags.checkpoint);
  const { header, pieces } = await withAgentAndProgress(flags.agent, true, async (agent) => {
    await requireRecords(agent);
    const selection =
      run === undefined ? { sinceMs, untilMs } : { run: (await findRun(agent, run)).record.id };
    return makeReport(agent, {
      selection,
      withText,
      checkpoints,
      onNote: (note) => printNote(`lorica: ${note}`),
    });
  });
  if (out !== "-")
    await saveFile({ out, force }, pieces, { mode: withText ? OWNER_ONLY : 0o666, mayOverwrite: isSamePage });
  else
    for await (const piece of pieces) if (!process.stdout.write(piece)) await once(process.stdout, "drain");

  const { agent, from, to, keys } = header;
  const key = keys.at(-1)?.statement.ed25519;
  printNote(
    `Wrote a report of ${count(to - from, "record")} (${from} to ${to - 1}) of agent ${agent}. Open it in a browser.`,
    `Public key: ${key}`,
    ...operatorKeyLines(),
    "Hand over the key separately from the file. To check the report without trusting its page:",
    `  lorica verify --report ${out === "-" ? "FILE" : shellWord(out)} --pubkey ${key}`,
  );
}
