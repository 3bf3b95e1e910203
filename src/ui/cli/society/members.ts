import { readAccount } from "../../../agents/loop/account.js";
import { balanceOf, standingOf } from "../../../agents/society/machine/state.js";
import { joinSociety, memberNamed, noteTerminations, postCosts } from "../../../agents/society/membership.js";
import { Society } from "../../../agents/society/society.js";
import { resolveHome } from "../../../base/home.js";
import { count } from "../../../base/words.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { wholeNumberIn } from "../numbers.js";
import { acting, report, type SocietyFlags, withSociety } from "./open.js";

type Charter = Readonly<Record<"supply" | "endowment" | "quorum" | "trust", string>>;

export async function found(name: string, flags: SocietyFlags & Charter): Promise<void> {
  const number = (key: keyof Charter): number => wholeNumberIn(`--${key}`, flags[key]);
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
    const [agent, { spent }] = await withAgent(
      flags.agent,
      async ({ name, ledger }) => [name, await readAccount(ledger)] as const,
    );
    const { id } = await joinSociety(society, agent, spent);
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
    const { state } = society;
    await noteTerminations(society, state.members.keys());
    const active = [...state.members.values()].filter((member) => standingOf(member) === "active");
    for (const { name } of active)
      await postCosts(society, name, (await withAgent(name, ({ ledger }) => readAccount(ledger))).spent);
    await society.act(society.steward, { type: "generation" });
    const bankrupt = active.filter(({ status }) => status === "bankrupt").map(({ name }) => name);
    const fallen = bankrupt.length > 0 ? [`Bankrupt: ${bankrupt.join(", ")}`] : [];
    report(
      flags,
      { generation: state.generation, bankrupt },
      `Generation ${state.generation} has begun.`,
      ...fallen,
    );
  });
}
