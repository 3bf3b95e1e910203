// `lorica agent fund`: gives an agent credits, or takes some away.
import { addCredits } from "../../../agents/loop/account.js";
import { readSocietyMembership } from "../../../agents/society/membership.js";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { print, printJson } from "../terminal/output.js";

export async function fund(
  amount: string,
  flags: { agent?: string; json?: boolean; take?: boolean },
): Promise<void> {
  const given = parseWholeNumber("the amount", amount);
  warnIfUnknownAgent(flags.agent);
  await withAgent(flags.agent, async ({ home, name, ledger, operator }) => {
    const society = readSocietyMembership(home, name)?.society;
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
