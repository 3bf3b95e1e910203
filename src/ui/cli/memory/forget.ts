import { LoricaError } from "../../../base/errors.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { leftAfterForgetting } from "../../../warden/operator/erasure.js";
import { createOperatorCertifier } from "../../../warden/operator/vault-actions.js";
import { parseTimeFlag } from "../arguments/times.js";
import { describeLeftovers } from "../operator/erase-leftovers.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { type MemoryFlags, withKeylessVault } from "./open.js";
import { countMemories } from "./phrases.js";

interface Flags extends MemoryFlags {
  readonly session?: string;
  readonly before?: string;
}

export async function forget(cids: string[], flags: Flags): Promise<void> {
  if (cids.length > 0 === ((flags.session ?? flags.before) !== undefined))
    throw new LoricaError("USAGE", "say what to forget", "give CIDs, or else --session or --before");
  const before = flags.before === undefined ? undefined : parseTimeFlag("--before", flags.before);
  const target = cids.length > 0 ? cids : { session: flags.session, before };
  const forgotten = await withKeylessVault(flags, (keyless) =>
    withProgress(
      true,
      () => keyless.forget(target, createOperatorCertifier(keyless, "forget")),
      "forgetting",
    ),
  );
  const left = forgotten.length > 0 ? leftAfterForgetting(resolveHome(), resolveAgent(flags.agent)) : [];
  if (flags.json) printJson({ forgotten: forgotten.length, cids: forgotten, left });
  else print(`Forgot ${countMemories(forgotten.length)}.`, ...describeLeftovers(left));
  if (forgotten.length === 0 && cids.length === 0 && !flags.json)
    printNote("lorica: no memory matches; `lorica memory export` shows the session and time of each");
}
