import { realpathSync } from "node:fs";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { defaultConstitution } from "../../../policy/constitution/settings.js";
import { usersRegistries } from "../../../sandbox/boundary/tools.js";
import { recordPolicyTrusted } from "../../../warden/operator/policy-trust.js";
import { print, printNote } from "../terminal/output.js";
import { warnIfFleetOverrides } from "./policy.js";

export async function init(flags: { agent?: string }): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const { writeStarter } = await import("../../../policy/constitution/starter.js");
  const home = resolveHome();
  const registries = usersRegistries(home, realpathSync("."), defaultConstitution());
  const { path, proposals, warnings, constitution } = await writeStarter(home, process.cwd(), registries);
  await recordPolicyTrusted(agent, path, constitution);
  print(`Wrote and trusted ${path}`);
  for (const { host, origin, doubt } of proposals) {
    print(
      doubt
        ? `  left commented out, because it is ${doubt}: ${host} (${origin})`
        : `  allowed: ${host} (${origin})`,
    );
  }
  const allowsAny = proposals.some(({ doubt }) => !doubt);
  printNote(
    ...warnings.map((warning) => `lorica: ${warning}`),
    allowsAny
      ? "An allowed host can receive whatever the agent can read: check the list."
      : "It allows no host yet.",
    "files.caches is on: the agent can read every package in your caches, private ones too, but never writes to them.",
    "After an edit, run `lorica policy trust`.",
  );
  await warnIfFleetOverrides(agent);
}
