// Writes the first `lorica.yaml`, for `lorica init`.
import { realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { errorCode, LoricaError } from "../../base/errors.js";
import { packageFile } from "../../base/installation.js";
import { findPolicy } from "./discover.js";
import { type Constitution, POLICY_FILE_NAME } from "./model.js";
import { type HostProposal, type ProjectSurvey, surveyProject, type UserRegistry } from "./propose.js";
import { reviewPolicy } from "./trust.js";

const PROPOSALS_MAX = 40; // Nobody would review a longer list.

/** Writes a first constitution in `cwd`, and trusts it. */
export async function writeStarter(
  home: string,
  cwd: string,
  registries: readonly UserRegistry[],
): Promise<ProjectSurvey & { path: string; constitution: Constitution }> {
  const realCwd = realpathSync(cwd);
  const path = join(realCwd, POLICY_FILE_NAME);
  const nearest = findPolicy(home, realCwd);
  const { proposals: all, warnings } = surveyProject(home, realCwd, registries);
  // Hosts that are written commented out come last, so that they cannot push the allowed ones off the list.
  const proposals = all.toSorted((a, b) => Number(!!a.doubt) - Number(!!b.doubt)).slice(0, PROPOSALS_MAX);
  if (all.length > PROPOSALS_MAX)
    warnings.push(`only the first ${PROPOSALS_MAX} of ${all.length} hosts are listed`);
  if (nearest !== undefined && nearest !== path)
    warnings.push(`in this folder it takes the place of ${nearest}`);

  const text = starterText(proposals);
  try {
    writeFileSync(path, text, { flag: "wx", flush: true });
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    const hint = "edit it, then run `lorica policy trust`; or remove it to start again";
    throw new LoricaError("POLICY_EXISTS", `${path} already exists`, hint);
  }
  const review = await reviewPolicy({ home, cwd, file: POLICY_FILE_NAME });
  const [written] = review.constitution.sources;
  if (written?.text !== text || written.realPath !== path) {
    throw new LoricaError(
      "POLICY_UNTRUSTED",
      `${path} changed while it was being written, and is not trusted`,
      "read it, then run `lorica policy trust`",
    );
  }
  review.trust();
  return { path, proposals, warnings, constitution: review.constitution };
}

function starterText(proposals: HostProposal[]): string {
  const hosts = proposals.map(({ host, origin, doubt }) =>
    doubt
      ? `    # - "${host}" # from ${origin}; ${doubt}, so uncomment it only if you trust it`
      : `    - "${host}" # from ${origin}`,
  );
  return `# yaml-language-server: $schema=${pathToFileURL(packageFile("lorica.schema.json"))}
# What an agent may do under \`lorica run\`. After each edit, run \`lorica policy trust\`.
version: 1

# The agent can reach only these hosts. Each can receive whatever the agent can read.
network:
  allow:
${[...hosts, '    # - "api.example.com:443"'].join("\n")}
  # publish: [3000] # the agent's dev server, on this machine's loopback

# The current folder is writable; the system and the toolchains on PATH are readable.
files:
  # The agent can read every package in your caches, private ones too. It never writes to them.
  caches: true
  # read: [~/datasets]
  # write: [../output]
  # deny: [.env]

# Variables that look secret are withheld.
environment:
  # allow: [NPM_TOKEN]

limits:
  # memory: 4G
  # time: 8h

# The agent uses the key in ANTHROPIC_API_KEY without seeing it.
credentials:
  # anthropic: { kind: anthropic }

# Enough for a night's work. The cost is in US dollars, at the built-in prices.
budgets:
  # calls: 10_000
  # cost: 200
  # time: 12h
`;
}
