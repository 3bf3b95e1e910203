// `lorica agent fund`: gives an agent credits, or takes some away.
import { fund as addCredits } from "../../../agents/loop/account.js";
import { readMembership } from "../../../agents/society/membership.js";
import { LoricaError } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { wholeNumberIn } from "../numbers.js";
import { print, printJson } from "../output.js";
import { tellIfUnknown } from "../unknown-agent.js";

export async function fund(
  amount: string,
  flags: { agent?: string; json?: boolean; take?: boolean },
): Promise<void> {
  const given = wholeNumberIn("the amount", amount);
  tellIfUnknown(flags.agent);
  await withAgent(flags.agent, async ({ home, name, ledger, operator }) => {
    const society = readMembership(home, name)?.society;
    if (society)
      throw new LoricaError(
        "USAGE",
        `${name} is a member of the society ${society}, which holds its credits`,
        `lorica society pay ${name} ${given} --steward`,
      );
    const { credits } = await addCredits(ledger, operator, flags.take ? -given : given);
    if (flags.json) printJson({ credits });
    else print(`Agent ${name} has ${count(credits, "credit")}.`);
  });
}
