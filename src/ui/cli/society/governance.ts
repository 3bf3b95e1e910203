// `lorica society propose`, `back` and `sync`.
import { findAsset } from "../../../agents/society/assets.js";
import { memberNamed } from "../../../agents/society/membership.js";
import { hearNews } from "../../../agents/society/news.js";
import type { Society } from "../../../agents/society/society.js";
import { resolveAgent } from "../../../base/home.js";
import { count } from "../../../base/words.js";
import { withMind } from "../agent/mind.js";
import { type PairFlags, pairsIn } from "../agent/safety.js";
import { wholeNumberIn } from "../numbers.js";
import { EXIT, tell } from "../output.js";
import { acting, report, type SocietyFlags, withSociety } from "./open.js";

interface Blocks {
  readonly blockTool?: string[];
  readonly blockAsset?: string[];
  readonly blockAgent?: string[];
}

export async function propose(flags: SocietyFlags & PairFlags & Blocks): Promise<void> {
  const { blockTool: tools = [], blockAsset = [], blockAgent = [] } = flags;
  const pairs = (flags.blocked ?? flags.harmless ?? flags.file) === undefined ? [] : await pairsIn(flags);
  await acting(flags, async (society, signer) => {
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
  const proposal = wholeNumberIn("the proposal", id);
  return acting(flags, async (society, signer) => {
    await society.act(signer, { type: "back", proposal });
    reportProposal(society, proposal, flags);
  });
}

export function sync(flags: SocietyFlags): Promise<void> {
  return withSociety(flags, async (society) => {
    const { name } = memberNamed(society.state, resolveAgent(flags.agent));
    const proposals = await withMind(flags, (mind) =>
      hearNews(society, name, {
        addPair: (pair) => mind.vault.safety.add(pair, true),
        onNote(note) {
          process.exitCode = EXIT.checkFailed;
          tell(`lorica: ${note}`);
        },
        teach: (lessons) => mind.teach(lessons),
      }),
    );
    report(flags, { proposals }, `Applied ${count(proposals, "proposal")}.`);
  });
}

function reportProposal({ state }: Society, proposal: number, flags: SocietyFlags): void {
  const { isAdopted: adopted = false, backers = new Set() } = state.proposals.get(proposal) ?? {};
  const standing = adopted
    ? "is adopted"
    : `has ${backers.size} of the ${state.charter.quorum} backers that it needs`;
  report(flags, { proposal, adopted, backers: backers.size }, `Proposal ${proposal} ${standing}.`);
}
