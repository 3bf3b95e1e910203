import { loadAuthoring } from "../constitution/index.js";
import { resolveAgent, resolveHome } from "../home.js";
import { print, tell } from "./output.js";
import { sealTrust, tellIfOverruled } from "./policy.js";

export async function init(flags: { agent?: string }): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const { writeStarter } = await loadAuthoring();
  const { path, proposals, warnings, constitution } = await writeStarter(resolveHome(), process.cwd());
  await sealTrust(agent, path, constitution);
  print(`Wrote and trusted ${path}`);
  for (const { host, origin, isLocal } of proposals) {
    print(
      isLocal ? `  left commented out, being local: ${host} (${origin})` : `  allowed: ${host} (${origin})`,
    );
  }
  const allowsAny = proposals.some(({ isLocal }) => !isLocal);
  tell(
    ...warnings.map((warning) => `lorica: ${warning}`),
    allowsAny
      ? "An allowed host can receive whatever the agent can read: check the list."
      : "It allows no host yet.",
    "After an edit, run `lorica policy trust`.",
  );
  await tellIfOverruled(agent);
}
