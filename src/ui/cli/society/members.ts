// `lorica society found`, `join`, `pay`, `retire` and `generation`.
import { balanceOf } from "../../../agents/society/machine/state.js";
import { endGeneration, joinSociety, memberNamed } from "../../../agents/society/membership.js";
import { Society } from "../../../agents/society/society.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { count } from "../../../base/words.js";
import { wholeNumberIn } from "../numbers.js";
import { acting, report, type SocietyFlags, withSociety } from "./open.js";

type FoundingFlags = Readonly<Record<"supply" | "endowment" | "quorum" | "trust", string>>;

export async function found(name: string, flags: SocietyFlags & FoundingFlags): Promise<void> {
  const number = (key: keyof FoundingFlags): number => wholeNumberIn(`--${key}`, flags[key]);
  const charter = {
    supply: number("supply"),
    endowment: number("endowment"),
    quorum: number("quorum"),
    trust: number("trust"),
  };
  const society = await Society.found(resolveHome(), { name, ...charter });
  society.close();
  report(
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
    report(
      flags,
      { id, credits },
      `${agent} joined ${society.name} as ${id}, with ${count(credits, "credit")}.`,
    );
  });
}

export function pay(to: string, credits: string, flags: SocietyFlags): Promise<void> {
  const amount = wholeNumberIn("the amount", credits);
  return acting(flags, async (society, signer) => {
    const record = await society.act(signer, { type: "pay", to: memberNamed(society.state, to).id, amount });
    report(flags, { record }, `Paid ${count(amount, "credit")} to ${to}.`);
  });
}

export function retire(flags: SocietyFlags): Promise<void> {
  return acting(flags, async (society, signer) => {
    report(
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
    report(
      flags,
      { generation: state.generation, bankrupt },
      `Generation ${state.generation} has begun.`,
      ...bankruptLines,
    );
  });
}
