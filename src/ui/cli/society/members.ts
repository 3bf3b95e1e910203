// `lorica society found`, `join`, `pay`, `retire` and `generation`.
import { balanceOf } from "../../../agents/society/machine/state.js";
import { endGeneration, joinSociety, memberNamed } from "../../../agents/society/membership.js";
import { Society } from "../../../agents/society/society.js";
import { count } from "../../../base/display.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { printOutcome, type SocietyFlags, withSigner, withSociety } from "./open.js";

type FoundingFlags = Readonly<Record<"supply" | "endowment" | "quorum" | "trust", string>>;

export async function found(name: string, flags: SocietyFlags & FoundingFlags): Promise<void> {
  const number = (key: keyof FoundingFlags): number => parseWholeNumber(`--${key}`, flags[key]);
  const charter = {
    supply: number("supply"),
    endowment: number("endowment"),
    quorum: number("quorum"),
    trust: number("trust"),
  };
  const society = await Society.found(resolveHome(), { name, ...charter });
  society.close();
  printOutcome(
    flags,
    { id: society.replay.id },
    `Founded ${name}, with ${count(charter.supply, "credit")}. You are its steward.`,
  );
}

export function join(flags: SocietyFlags): Promise<void> {
  return withSociety(flags, async (society) => {
    const agent = resolveAgent(flags.agent);
    const { id } = await joinSociety(society, agent);
    const credits = balanceOf(society.state, id);
    printOutcome(
      flags,
      { id, credits },
      `${agent} joined ${society.name} as ${id}, with ${count(credits, "credit")}.`,
    );
  });
}

export function pay(to: string, credits: string, flags: SocietyFlags): Promise<void> {
  const amount = parseWholeNumber("the amount", credits);
  return withSigner(flags, async (society, signer) => {
    const record = await society.act(signer, { type: "pay", to: memberNamed(society.state, to).id, amount });
    printOutcome(flags, { record }, `Paid ${count(amount, "credit")} to ${to}.`);
  });
}

export function retire(flags: SocietyFlags): Promise<void> {
  return withSigner(flags, async (society, signer) => {
    printOutcome(
      flags,
      { record: await society.act(signer, { type: "retire" }) },
      "Retired. It can still teach, and earn royalties.",
    );
  });
}

export function generation(flags: SocietyFlags): Promise<void> {
  return withSociety(flags, async (society) => {
    const bankrupt = await endGeneration(society);
    const { state } = society;
    const bankruptLines = bankrupt.length > 0 ? [`Bankrupt: ${bankrupt.join(", ")}`] : [];
    printOutcome(
      flags,
      { generation: state.generation, bankrupt },
      `Generation ${state.generation} has begun.`,
      ...bankruptLines,
    );
  });
}
