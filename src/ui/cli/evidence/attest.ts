import { count } from "../../../base/display.js";
import { PRODUCTION_PHRASES, shortCommit } from "../../../record/describe/phrases.js";
import { NOTES_REF } from "../../../sandbox/git/repository/notes.js";
import { type AttestedCommit, type AttestResult, attestRun } from "../../../warden/attestation/attest.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { print, printJson, printNote } from "../terminal/output.js";

const COMMITS_SHOWN = 20;

export async function attest(flags: { run?: string; json?: boolean; agent?: string }): Promise<void> {
  const result = await withAgent(flags.agent, (agent) => attestRun(agent, process.cwd(), flags.run));
  const { publicKey, commits, leftOut, passedOver } = result;
  printNote(...passedOver.slice(0, 3).map((reason) => `lorica: skipped a newer run: ${reason}`));
  if (flags.json)
    return printJson({
      ref: NOTES_REF,
      key: publicKey,
      commits: commits.map(({ isNew, ...commit }) => ({ ...commit, added: isNew })),
      left_out: leftOut,
    });
  const added = commits.filter(({ isNew }) => isNew).length;
  const earlier = added > 0 && added < commits.length ? ` (${commits.length - added} of them earlier)` : "";
  print(
    `${added > 0 ? "Attested" : "Already attested:"} ${count(commits.length, "commit")} in ${NOTES_REF}${earlier}.`,
    ...(commits.length > COMMITS_SHOWN
      ? [`  ${commits.length - COMMITS_SHOWN} older ones, which --json lists`]
      : []),
    ...commits.slice(-COMMITS_SHOWN).map((commit) => `  ${describeCommit(commit)}`),
    ...describeLeftOut(leftOut).map((text) => `Not attested: ${text}.`),
    "Git does not push or fetch notes by itself:",
    `  git push origin ${NOTES_REF}`,
    `  git fetch origin ${NOTES_REF}:${NOTES_REF}`,
    "If the push is rejected, merge the other notes first:",
    `  git fetch origin +${NOTES_REF}:${NOTES_REF}-origin`,
    "  git notes --ref lorica merge -s cat_sort_uniq lorica-origin",
    "To check a commit:",
    `  lorica verify --commit ${shortCommit(commits.at(-1)?.id ?? "")} --pubkey ${publicKey}`,
  );
}

function describeCommit({ id, production, runs }: AttestedCommit): string {
  return `${shortCommit(id)}  ${PRODUCTION_PHRASES[production]} ${runs.map((run) => `run ${run.slice(0, 8)}`).join(", ")}`;
}

function describeLeftOut({ absent, uncertain, omitted, incomplete }: AttestResult["leftOut"]): string[] {
  return [
    ...(absent > 0 ? [`${count(absent, "commit")} of the run that this repository does not have`] : []),
    ...(uncertain > 0 ? [`${count(uncertain, "other new commit")} not known to be the run's own work`] : []),
    ...(omitted > 0 ? [`${count(omitted, "older commit")} beyond the number that a run records`] : []),
    ...(incomplete ? ["any commits that were missed because the repository could not be read in full"] : []),
  ];
}
