// Applies the settings for the wallet, the IPFS node and anchoring. Only the owner may change those, not a
// plugin. So `lorica hook install` runs the matching `lorica` commands, and the plugin only warns about
// settings that have not been applied.

import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { join } from "node:path";
import { writeDurably } from "../../../base/files.js";
import { resolveHome } from "../../../base/home.js";
import { redactText } from "../../../base/secrets.js";
import { readStored } from "../../../base/stored.js";
import type { PluginSettings } from "./settings.js";

const INSTALL = "`lorica hook install openclaw`";
const FORMAT = {
  version: 1,
  code: "HOST_CONFIG_INVALID",
  remedy: `remove it, and run ${INSTALL} again`,
} as const;

interface SetUpStep {
  readonly name: string;
  /** The arguments of the `lorica` command. Undefined unless the settings ask for this step. */
  readonly args: readonly string[] | undefined;
  readonly result: string;
  readonly undo: string;
}

/**
 * For each step that was run, a hash of its arguments. They are not stored, since a URL may hold a password.
 */
type AppliedSteps = Record<string, string>;

/** Runs each step that is new or has changed. Returns lines that report the results. */
export function applySetUp(settings: PluginSettings, folder: string, command: readonly string[]): string[] {
  const [program = "", ...first] = command;
  const done = readDone(folder);
  const report = [...anchorNotices(settings)];
  for (const step of stepsOf(settings)) {
    const { name, args, result } = step;
    if (fingerprintOf(step, settings) === done[name]) continue;
    if (args) {
      const { status, stderr, error } = spawnSync(
        program,
        [...first, ...args, `--agent=${settings.agentId}`],
        {
          env: { ...process.env, LORICA_HOME: resolveHome(settings.home) },
          encoding: "utf8",
        },
      );
      // Exit code 1 means that the replica or anchor is set up, but its service did not answer.
      if (status !== 0 && status !== 1) {
        const urls = args.filter((word) => URL.canParse(word));
        const cause = redactText(error?.message ?? stderr, urls)
          .replace(/\s+/g, " ")
          .trim();
        report.push(`${name} is not set up (${cause}); fix that, and run ${INSTALL} again`);
        continue;
      }
      done[name] = fingerprintOf(step, settings) ?? "";
      report.push(
        status === 0
          ? result
          : `${result}; the first try failed, and \`lorica memory status\` shows the queue`,
      );
    } else {
      delete done[name];
      report.push(stillInForceNotice(step, settings));
    }
    writeDurably(donePath(folder), JSON.stringify({ version: FORMAT.version, done }));
  }
  return report;
}

/** Warnings about settings that have changed since they were last applied. */
export function pendingNotices(settings: PluginSettings, folder: string): string[] {
  const done = readDone(folder);
  const pending = stepsOf(settings).filter((step) => fingerprintOf(step, settings) !== done[step.name]);
  return [
    ...anchorNotices(settings),
    ...pending.map((step) =>
      step.args ? `${step.name} takes effect once you run ${INSTALL}` : stillInForceNotice(step, settings),
    ),
  ];
}

function stepsOf(settings: PluginSettings): SetUpStep[] {
  const { baseUrl, anchorEnabled, anchorRpcUrl, anchorFrequency } = settings;
  const wallet = settings.walletSecretKeyPath ?? settings.walletSecretKeyBase58;
  const payer = payerOf(settings);
  const every = anchorFrequency === "every_save" ? "checkpoint" : "day";
  return [
    {
      name: "the wallet",
      args: wallet ? ["memory", "key", "--wallet", wallet] : undefined,
      result: "the wallet opens the vault, and is its identity",
      undo: "memory key --key-file",
    },
    {
      name: "baseUrl",
      args: baseUrl ? ["memory", "replicate", "--ipfs", baseUrl] : undefined,
      result: "encrypted blocks are copied to the IPFS node at baseUrl",
      undo: "memory replicate --off",
    },
    {
      name: "anchorEnabled",
      args:
        anchorEnabled && anchorRpcUrl && payer
          ? ["anchor", "--rpc", anchorRpcUrl, "--wallet", payer, "--every", every]
          : undefined,
      result: `anchors go to anchorRpcUrl, ${every === "day" ? "at most once a day" : "at each checkpoint rather than each save"}`,
      undo: "anchor off",
    },
  ];
}

function payerOf(settings: PluginSettings): string | undefined {
  return (
    settings.anchorWalletSecretKeyPath ??
    settings.anchorWalletSecretKeyBase58 ??
    settings.walletSecretKeyPath ??
    settings.walletSecretKeyBase58
  );
}

function anchorNotices(settings: PluginSettings): string[] {
  if (settings.anchorEnabled && !settings.anchorRpcUrl)
    return ["anchorEnabled is not used: there is no default node, so name one in anchorRpcUrl"];
  if (settings.anchorEnabled)
    return payerOf(settings)
      ? []
      : ["anchorEnabled is not used: name a wallet that pays, in walletSecretKeyPath"];
  const idle = Object.keys(settings).filter((key) => /^anchor(?!Enabled)/.test(key));
  return idle.map((key) => `${key} is not used: anchorEnabled is off`);
}

function stillInForceNotice({ name, undo }: SetUpStep, { agentId }: PluginSettings): string {
  return `${name} is no longer set, but stays in force until you run \`lorica ${undo} --agent ${agentId}\``;
}

function fingerprintOf({ args }: SetUpStep, { agentId, home }: PluginSettings): string | undefined {
  return args && hash("sha256", JSON.stringify([args, agentId, home]));
}

function donePath(folder: string): string {
  return join(folder, "set-up.json");
}

function readDone(folder: string): AppliedSteps {
  return readStored<{ done: AppliedSteps }>(donePath(folder), FORMAT)?.done ?? {};
}
