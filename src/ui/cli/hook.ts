import { failedHook, readHookInput } from "../../agents/hosts/hooks/failure.js";
import { relayHook } from "../../agents/hosts/hooks/relay.js";
import { answerStandaloneHook } from "../../agents/hosts/hooks/standalone.js";
import { CODING_AGENTS, HOSTS, requireHost } from "../../agents/hosts/hosts.js";
import { LoricaError } from "../../base/errors.js";
import { resolveAgent } from "../../base/home.js";
import { COMMAND } from "../../base/installation.js";
import { isInSandbox } from "../../base/paths.js";
import type { HookAnswer } from "../../warden/hooks/desk.js";
import { ENDING_SIGNALS } from "../../warden/session/session.js";
import { resolveSetting, type UnconfinedFlags, unconfinedHostRequest } from "../../warden/session/setting.js";
import { print, tell } from "./output.js";

/** One call of a hook. With no warden, this process stands in for one. */
export async function hook(host: string, flags: UnconfinedFlags): Promise<void> {
  requireHost(CODING_AGENTS, host);
  if (relayHook(host)) return;
  let input: Buffer | undefined;
  process.exitCode = 2; // Should the work ever end with no answer.
  process.stdout.removeAllListeners("error").on("error", () => {});
  process.on("uncaughtException", (error) => {
    answer(failedHook(input, error));
    process.exit();
  });
  input = readHookInput();
  const givenUp = new AbortController();
  for (const signal of ENDING_SIGNALS) process.on(signal, () => givenUp.abort());
  const onNote = (note: string): void => tell(`lorica: ${note}`);
  answer(await answerStandaloneHook(host, input, { flags, signal: givenUp.signal, onNote }));
}

export async function setUp(
  step: "install" | "uninstall",
  host: string,
  { agent, policy }: UnconfinedFlags,
): Promise<void> {
  const entry = requireHost(HOSTS, host);
  if (isInSandbox())
    throw new LoricaError("USAGE", "the sandbox has no way to your settings", "run this outside");
  // A fault in either would block every call.
  if (agent) resolveAgent(agent);
  if (policy) await resolveSetting(unconfinedHostRequest({ policy }), tell);
  const changes = await (await entry.loadInstaller())[step]({
    command: [process.execPath, COMMAND],
    agent,
    policy,
  });
  print(
    ...(changes.length > 0
      ? changes
      : [step === "install" ? "It is installed already." : "It was not installed."]),
  );
  if (step === "install" && "hooks" in entry)
    tell(
      "From its next start the host's calls are gated and recorded, but not confined. See them with: lorica log",
    );
}

function answer({ code, stdout, stderr }: HookAnswer): void {
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
}
