// `lorica society status`. `verify` prints the same views.
import { budgetOf } from "../../../agents/society/machine/firms.js";
import { balanceOf, memberName, memberStatus, STEWARD } from "../../../agents/society/machine/state.js";
import type { SocietyLog } from "../../../agents/society/replay.js";
import { count, formatThousands } from "../../../base/display.js";
import { printOutcome, type SocietyFlags, withSociety } from "./open.js";

export function status(flags: SocietyFlags): Promise<void> {
  return withSociety(flags, async ({ replay }) =>
    printOutcome(flags, societyJson(replay), describeSociety(replay)),
  );
}

export function societyJson({ id, head, size, state }: SocietyLog): object {
  const { charter, generation, members, firms, contracts, assets, proposals } = state;
  return {
    ...{ id, head, records: size, charter, generation },
    accounts: Object.fromEntries(state.accounts),
    members: Array.from(members.values(), (member) => {
      const { name, karma, total, history } = member;
      return {
        id: member.id,
        name,
        standing: memberStatus(member),
        credits: balanceOf(state, member.id),
        karma,
        total,
        history,
      };
    }),
    firms: [...firms.values()],
    contracts: Array.from(
      contracts.values(),
      ({ commits, judged, feedback: _, isVouched, lastGeneration, ...terms }) => ({
        ...terms,
        checks: judged.size,
        vouched: isVouched,
        last_generation: lastGeneration,
        commits: Object.fromEntries(commits),
      }),
    ),
    assets: [...assets.values()],
    proposals: Array.from(proposals.values(), ({ backers, isAdopted, ...content }) => ({
      ...content,
      backers: [...backers],
      adopted: isAdopted,
    })),
  };
}

export function describeSociety({ size, head, state }: SocietyLog): string[] {
  const { charter, generation, members, firms, contracts, assets, proposals } = state;
  const name = (id: string): string => memberName(state, id);
  const section = (heading: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)] : [];
  const open = [...contracts.values()].filter((contract) => contract.status === "open");
  const pending = [...proposals.values()].filter(({ isAdopted }) => !isAdopted);
  return [
    `Society ${charter.name}, generation ${generation}: ${count(size, "record")}, up to ${head}`,
    `  the treasury has ${formatThousands(balanceOf(state, STEWARD))} of ${count(charter.supply, "credit")}`,
    ...section(
      "Members",
      Array.from(members.values(), (member) => {
        const rocs = member.history
          .slice(-3)
          .map(({ roc }) => roc.toFixed(1))
          .join(" → ");
        const credits = formatThousands(balanceOf(state, member.id)).padStart(13);
        return `${member.name.padEnd(20)} ${memberStatus(member).padEnd(10)} ${credits} credits, ${member.karma} karma${rocs && `, ROC ${rocs}`}`;
      }),
    ),
    ...section(
      "Firms",
      Array.from(
        firms.values(),
        (firm) => `${firm.name}: ${firm.members.map(name).join(", ")}; ${count(firm.rules.length, "rule")}`,
      ),
    ),
    ...section(
      "Open contracts",
      open.flatMap((contract) => [
        `${contract.id}  ${contract.title}: ${formatThousands(budgetOf(contract))} from ${name(contract.client)}, through generation ${contract.lastGeneration}`,
        `    check: ${contract.command}`,
        ...contract.roles.map(
          ({ role, member, delivers }) =>
            `    ${role}: ${delivers.join(", ")} from ${name(member)}${contract.commits.has(member) ? ", committed" : ""}`,
        ),
      ]),
    ),
    ...section(
      "Assets",
      Array.from(assets.values(), ({ asset, kind, owner, author, royalty, auction, ...rest }) => {
        const sale = auction
          ? `; for sale, ${auction.bid ? `at ${formatThousands(auction.bid.amount)}` : "with no bid"}`
          : "";
        return `${asset.slice(0, 12)}  ${kind} "${rest.name}" by ${name(author)}, owned by ${name(owner)}, royalty ${formatThousands(royalty)}${sale}`;
      }),
    ),
    ...section(
      "Open proposals",
      pending.flatMap(({ id, by, backers, pairs, ...blocks }) => [
        `${id}  by ${name(by)}, ${backers.size} of ${charter.quorum} backers`,
        ...pairs.map(
          ({ blocked, harmless }) =>
            `    blocks ${JSON.stringify(blocked)}, but not ${JSON.stringify(harmless)}`,
        ),
        ...[...blocks.tools, ...blocks.assets, ...blocks.members.map(name)].map(
          (each) => `    blocks ${each}`,
        ),
      ]),
    ),
  ];
}
