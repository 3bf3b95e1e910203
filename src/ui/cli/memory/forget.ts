import { LoricaError } from "../../../base/errors.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { leftAfterForgetting } from "../../../warden/operator/erasure.js";
import { certifierOf } from "../../../warden/operator/memory-acts.js";
import { describeLeftovers } from "../leftovers.js";
import { print, printJson, tell } from "../output.js";
import { withProgress } from "../progress.js";
import { parseMoment } from "../times.js";
import { type MemoryFlags, withCustodian } from "./open.js";
import { memories } from "./phrases.js";

interface Flags extends MemoryFlags {
  readonly session?: string;
  readonly before?: string;
}

export async function forget(cids: string[], flags: Flags): Promise<void> {
  if (cids.length > 0 === ((flags.session ?? flags.before) !== undefined))
    throw new LoricaError("USAGE", "say what to forget", "give CIDs, or else --session or --before");
  const before = flags.before === undefined ? undefined : parseMoment("--before", flags.before);
  const target = cids.length > 0 ? cids : { session: flags.session, before };
  const forgotten = await withCustodian(flags, (keyless) =>
    withProgress(true, () => keyless.forget(target, certifierOf(keyless, "forget")), "forgetting"),
  );
  const left = forgotten.length > 0 ? leftAfterForgetting(resolveHome(), resolveAgent(flags.agent)) : [];
  if (flags.json) printJson({ forgotten: forgotten.length, cids: forgotten, left });
  else print(`Forgot ${memories(forgotten.length)}.`, ...describeLeftovers(left));
  if (forgotten.length === 0 && cids.length === 0 && !flags.json)
    tell("lorica: no memory matches; `lorica memory export` shows the session and time of each");
}
