import { readFileSync } from "node:fs";
import { join } from "node:path";
import { resolveHome } from "../../base/home.js";
import { entryAt } from "../../base/paths.js";
import { shellWord } from "../../base/words.js";
import { filterEnvironment, keptFromAgent } from "../../policy/constitution/environment.js";
import { parseHostRule } from "../../policy/constitution/hosts.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { usersRegistries } from "../../sandbox/boundary/tools.js";
import { Access, placeOf } from "../../sandbox/egress/access.js";

const FILE_BYTES_MAX = 1 << 20;
/** Where a project names the variables that it reads. */
const NAMING_FILES = [".npmrc", ".yarnrc.yml", ".mcp.json", ".env.example", ".env.sample", "pyproject.toml"];
const LINES_MAX = 20;

/** What the project will likely need and this run lacks, while someone is still there to add it. */
export async function preflight(workspace: string, constitution: Constitution): Promise<string[]> {
  const { network, credentials, environment } = constitution;
  const access = new Access(network, credentials, () => 0);
  const routed = Object.values(credentials).map(({ url }) => placeOf(url).host);
  const { surveyProject } = await import("../../policy/constitution/propose.js");
  const home = resolveHome();
  const { proposals } = surveyProject(home, workspace, usersRegistries(home, workspace, constitution));
  const hosts = proposals.flatMap(({ host, origin, doubt }) => {
    const place = parseHostRule(host);
    if (routed.includes(place.host) || access.ruleFor(place) === "allow") return [];
    if (access.ruleFor(place)) return `${host}, from ${origin}, would wait for an approval`;
    // A stranger may have written the project, so a host of its own choosing gets no flag to paste.
    return doubt
      ? `${host}, from ${origin}, is ${doubt}; allow it only if you trust it`
      : `--allow-host ${shellWord(host)}  (from ${origin})`;
  });

  const { withheld } = filterEnvironment(environment, process.env);
  const kept = keptFromAgent(constitution);
  const variables = NAMING_FILES.flatMap((name) => {
    const entry = entryAt(join(workspace, name));
    const words = new Set(
      entry?.isFile() && entry.size < FILE_BYTES_MAX
        ? readFileSync(join(workspace, name), "utf8").match(/\w+/g)
        : [],
    );
    return withheld
      .filter((variable) => words.has(variable) && !kept.includes(variable))
      .map((variable) => `--allow-env ${variable}  (from ${name})`);
  });

  const lacking = [...variables, ...hosts];
  if (lacking.length === 0) return [];
  const rest = lacking.length > LINES_MAX ? [`and ${lacking.length - LINES_MAX} more`] : [];
  return [
    "lorica: the project will likely need this access, which the run lacks:",
    ...[...lacking.slice(0, LINES_MAX), ...rest].map((line) => `  ${line}`),
  ];
}
