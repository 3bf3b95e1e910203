import { failedHook, readHookInput } from "../../../agents/hosts/hooks/failure.js";
import { relayHook } from "../../../agents/hosts/hooks/relay.js";
import { answerStandaloneHook } from "../../../agents/hosts/hooks/standalone.js";
import { CODING_AGENTS, HOSTS, requireHost } from "../../../agents/hosts/hosts.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent } from "../../../base/home.js";
import { COMMAND_SCRIPT } from "../../../base/installation.js";
import { isInSandbox } from "../../../base/paths.js";
import type { HookAnswer } from "../../../warden/hooks/model.js";
import {
  resolveRunSpec,
  type UnconfinedFlags,
  unconfinedHostRequest,
} from "../../../warden/session/run-spec.js";
import { ENDING_SIGNALS } from "../../../warden/session/session.js";
import { print, printNote } from "../terminal/output.js";

/** `lorica hook HOST`: relays one hook to the warden or, outside `lorica run`, answers it in this process. */
export async function hook(host: string, flags: UnconfinedFlags): Promise<void> {
  requireHost(CODING_AGENTS, host);
  if (relayHook(host)) return;
  let input: Buffer | undefined;
  process.exitCode = 2; // If the process ever exits without an answer, this code makes the host block the call.
  process.stdout.removeAllListeners("error").on("error", () => {});
  process.on("uncaughtException", (error) => {
    answer(failedHook(input, error));
    process.exit();
  });
  input = readHookInput();
  const hostGaveUp = new AbortController();
  for (const signal of ENDING_SIGNALS) process.on(signal, () => hostGaveUp.abort());
  const onNote = (note: string): void => printNote(`lorica: ${note}`);
  answer(await answerStandaloneHook(host, input, { flags, signal: hostGaveUp.signal, onNote }));
}

/** `lorica hook install` and `lorica hook uninstall`. */
export async function setUp(
  step: "install" | "uninstall",
  host: string,
  { agent, policy }: UnconfinedFlags,
): Promise<void> {
  const entry = requireHost(HOSTS, host);
  if (isInSandbox())
    throw new LoricaError(
      "USAGE",
      "your settings cannot be changed from inside the sandbox",
      "run this outside `lorica run`",
    );
  // Check both now, because a mistake in either would later block every call.
  if (agent) resolveAgent(agent);
  if (policy) await resolveRunSpec(unconfinedHostRequest({ policy }), printNote);
  const changes = await (await entry.loadInstaller())[step]({
    command: [process.execPath, COMMAND_SCRIPT],
    agent,
    policy,
  });
  print(
    ...(changes.length > 0
      ? changes
      : [step === "install" ? "It is installed already." : "It was not installed."]),
  );
  if (step === "install" && "hooks" in entry)
    printNote(
      "After the host restarts, its calls are gated and recorded, but not confined. See them with: lorica log",
    );
}

function answer({ code, stdout, stderr }: HookAnswer): void {
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
}
