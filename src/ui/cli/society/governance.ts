// `lorica society propose`, `back` and `sync`.
import { findAsset } from "../../../agents/society/assets.js";
import { memberNamed } from "../../../agents/society/membership.js";
import type { Society } from "../../../agents/society/society.js";
import { syncMember } from "../../../agents/society/sync.js";
import { count } from "../../../base/display.js";
import { resolveAgent } from "../../../base/home.js";
import { withKnowledge } from "../agent/knowledge.js";
import { type PairFlags, readPairFlags } from "../agent/safety.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { EXIT, printNote } from "../terminal/output.js";
import { printOutcome, type SocietyFlags, withSigner, withSociety } from "./open.js";

interface Blocks {
  readonly blockTool?: string[];
  readonly blockAsset?: string[];
  readonly blockAgent?: string[];
}

export async function propose(flags: SocietyFlags & PairFlags & Blocks): Promise<void> {
  const { blockTool: tools = [], blockAsset = [], blockAgent = [] } = flags;
  const pairs =
    (flags.blocked ?? flags.harmless ?? flags.file) === undefined ? [] : await readPairFlags(flags);
  await withSigner(flags, async (society, signer) => {
    const assets = blockAsset.map((wanted) => findAsset(society.state, wanted).asset);
    const members = blockAgent.map((name) => memberNamed(society.state, name).id);
    reportProposal(
      society,
      await society.act(signer, { type: "propose", pairs, tools, assets, members }),
      flags,
    );
  });
}

export function back(id: string, flags: SocietyFlags): Promise<void> {
  const proposal = parseWholeNumber("the proposal", id);
  return withSigner(flags, async (society, signer) => {
    await society.act(signer, { type: "back", proposal });
    reportProposal(society, proposal, flags);
  });
}

export function sync(flags: SocietyFlags): Promise<void> {
  return withSociety(flags, async (society) => {
    const { name } = memberNamed(society.state, resolveAgent(flags.agent));
    const proposals = await withKnowledge(flags, (knowledge) =>
      syncMember(society, name, {
        addPair: (pair) => knowledge.vault.safety.add(pair, true),
        onNote(note) {
          process.exitCode = EXIT.checkFailed;
          printNote(`lorica: ${note}`);
        },
        teach: (lessons) => knowledge.teach(lessons),
      }),
    );
    printOutcome(flags, { proposals }, `Applied ${count(proposals, "proposal")}.`);
  });
}

function reportProposal({ state }: Society, proposal: number, flags: SocietyFlags): void {
  const { isAdopted: adopted = false, backers = new Set() } = state.proposals.get(proposal) ?? {};
  const progress = adopted
    ? "is adopted"
    : `has ${backers.size} of the ${state.charter.quorum} backers that it needs`;
  printOutcome(flags, { proposal, adopted, backers: backers.size }, `Proposal ${proposal} ${progress}.`);
}
