// Predicts what an unattended run will be refused, while the user is still there to allow it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tryLstat } from "../../base/paths.js";
import { filterEnvironment, reservedSecretVariables } from "../../policy/constitution/environment.js";
import { parseHostRule } from "../../policy/constitution/hosts.js";
import { surveyProject } from "../../policy/constitution/propose.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { usersRegistries } from "../../sandbox/boundary/tools.js";
import { NetworkAccess, parseNetworkTarget } from "../../sandbox/egress/access.js";

const FILE_BYTES_MAX = 1 << 20;
/** The files in which a project names the environment variables that it reads. */
const FILES_NAMING_VARIABLES = [
  ".npmrc",
  ".yarnrc.yml",
  ".mcp.json",
  ".env.example",
  ".env.sample",
  "pyproject.toml",
];

interface MissingVariable {
  readonly name: string;
  /** The project file that names it. */
  readonly origin: string;
}

export interface MissingHost {
  readonly host: string;
  /** The project file that names it. */
  readonly origin: string;
  /** True if a connection would wait for an approval, and false if it would be refused. */
  readonly needsApproval: boolean;
  /** Why the host may not be trustworthy, if the project chose it itself. */
  readonly doubt: string | undefined;
}

/**
 * Lists the variables that the project's files name and the sandbox withholds. Those that routes or servers
 * own are left out.
 */
export function findMissingVariables({ workspace, constitution }: RunSpec): MissingVariable[] {
  const { withheld } = filterEnvironment(constitution.environment, process.env);
  const reserved = reservedSecretVariables(constitution);
  return FILES_NAMING_VARIABLES.flatMap((origin) => {
    const path = join(workspace, origin);
    const entry = tryLstat(path);
    const words = new Set(
      entry?.isFile() && entry.size < FILE_BYTES_MAX ? readFileSync(path, "utf8").match(/\w+/g) : [],
    );
    return withheld
      .filter((name) => words.has(name) && !reserved.includes(name))
      .map((name) => ({ name, origin }));
  });
}

/** Lists the hosts that the project's files name and the constitution does not allow. */
export function findMissingHosts({ home, workspace, constitution }: RunSpec): MissingHost[] {
  const { network, credentials } = constitution;
  const access = new NetworkAccess(network, credentials, () => 0);
  const routed = Object.values(credentials).map(({ url }) => parseNetworkTarget(url).host);
  const { proposals } = surveyProject(home, workspace, usersRegistries(home, workspace, constitution));
  return proposals.flatMap(({ host, origin, doubt }) => {
    const place = parseHostRule(host);
    const rule = access.ruleFor(place);
    return routed.includes(place.host) || rule === "allow"
      ? []
      : { host, origin, doubt, needsApproval: Boolean(rule) };
  });
}
