import { existsSync } from "node:fs";
import type { HookAnswer } from "../../../warden/hooks/model.js";
import { StandaloneHookBackend } from "../../../warden/hooks/standalone.js";
import { type UnconfinedFlags, unconfinedHostRequest } from "../../../warden/session/run-spec.js";
import { CODING_AGENTS, requireHost } from "../hosts.js";
import { interpretHook } from "./lazy-interpreter.js";

interface StandaloneHookOptions {
  readonly flags: UnconfinedFlags;
  /** Aborts when the host stops waiting for this hook. */
  readonly signal: AbortSignal;
  onNote(note: string): void;
}

/** Answers one hook of a host that has no warden. It opens a session only if the hook needs one. */
export async function answerStandaloneHook(
  host: string,
  input: Buffer,
  { flags, signal, onNote }: StandaloneHookOptions,
): Promise<HookAnswer> {
  const { projectVariable } = requireHost(CODING_AGENTS, host).hooks;
  let backend: StandaloneHookBackend | undefined;
  const answer = await interpretHook(host, input, async ({ conversation, folder }) => {
    // The folder that a host reports may follow the agent's `cd`, which must not escape the project's
    // constitution.
    const candidates = [projectVariable && process.env[projectVariable], folder];
    const workspace = candidates.find((path) => path && existsSync(path));
    const spec = unconfinedHostRequest(flags, workspace);
    backend = await StandaloneHookBackend.open({ spec, host, conversation, signal, onNote });
    return backend;
  });
  await backend?.close();
  return answer;
}
