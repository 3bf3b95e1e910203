import { existsSync } from "node:fs";
import { failedHook, readHookInput } from "../../agents/hosts/hooks/failure.js";
import { interpretHook } from "../../agents/hosts/hooks/lazy-interpreter.js";
import { relayHook } from "../../agents/hosts/hooks/relay.js";
import { CODING_AGENTS, HOSTS, requireHost } from "../../agents/hosts/hosts.js";
import { LoricaError } from "../../base/errors.js";
import { resolveAgent } from "../../base/home.js";
import { COMMAND } from "../../base/installation.js";
import { isInSandbox } from "../../base/paths.js";
import { ENDING_SIGNALS } from "../../warden/stdio.js";
import { LoneDesk } from "../../warden/hooks/standalone.js";
import type { HookAnswer, HookPlace } from "../../warden/hooks/desk.js";
import { print, tell } from "./output.js";
import { type UnconfinedFlags, unconfinedSetting } from "./unconfined.js";

/** One call of a hook. With no warden, this process stands in for one. */
export async function hook(host: string, flags: UnconfinedFlags): Promise<void> {
  const { projectVariable } = requireHost(CODING_AGENTS, host).hooks;
  if (relayHook(host)) return;
  let input: Buffer | undefined;
  let desk: LoneDesk | undefined;
  const givenUp = new AbortController();
  const onNote = (note: string): void => tell(`lorica: ${note}`);
  const deskAt = async ({ conversation, folder }: HookPlace): Promise<LoneDesk> => {
    const project = [projectVariable && process.env[projectVariable], folder];
    const setting = await unconfinedSetting(
      flags,
      onNote,
      project.find((path) => path && existsSync(path)),
    );
    desk = await LoneDesk.open(setting, { host, conversation, signal: givenUp.signal, onNote });
    return desk;
  };

  process.exitCode = 2; // Should the work ever end with no answer.
  process.stdout.removeAllListeners("error").on("error", () => {});
  process.on("uncaughtException", (error) => {
    answer(failedHook(input, error));
    process.exit();
  });
  input = readHookInput();
  for (const signal of ENDING_SIGNALS) process.on(signal, () => givenUp.abort());
  const given = await interpretHook(host, input, deskAt);
  await desk?.close();
  answer(given);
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
  if (policy) await unconfinedSetting({ policy }, tell);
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
