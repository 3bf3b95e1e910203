// `lorica mcp accept`: shows how held MCP tools have changed, and accepts their new definitions.
import { LoricaError } from "../../../base/errors.js";
import { parseExact, stringifyExact } from "../../../base/exact-json.js";
import { listFirstFew } from "../../../record/describe/phrases.js";
import { Pins } from "../../../warden/gate/mcp/pins.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { diffHunks } from "../../../warden/operator/patch.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { askToConfirm } from "../terminal/input.js";
import { print, printNote } from "../terminal/output.js";

export async function accept(
  tools: string[],
  flags: { agent?: string; all?: boolean; yes?: boolean },
): Promise<void> {
  warnIfUnknownAgent(flags.agent);
  await withAgent(flags.agent, async ({ name, ledger, operator }) => {
    const pins = new Pins(ledger);
    await pins.catchUp();
    const held = pins.changes.map(({ offered }) => offered.tool);
    const unknown = tools.find((tool) => !held.includes(tool));
    if (unknown)
      throw new LoricaError(
        "USAGE",
        `${unknown} is not held`,
        held.length > 0 ? `these are: ${listFirstFew(held)}` : undefined,
      );
    if (held.length === 0) return printNote(`No tool of agent ${name} is held. --agent names another.`);

    const accepts = tools.length > 0 || flags.all;
    for (const { accepted, offered } of pins.changes.filter(
      (change) => tools.length === 0 || tools.includes(change.offered.tool),
    )) {
      const [before = "", after = ""] = [accepted, offered].map(
        (pin) => pin && `${stringifyExact(parseExact(pin.definition), undefined, 2)}\n`,
      );
      print(
        `${offered.tool} ${accepted ? "has changed" : "is new"}:`,
        ...(diffHunks(before, after) ?? after.split("\n")),
      );
      if (!accepts || !(await askToConfirm("Accept?", flags))) continue;
      await pins.accept(operator, offered);
      printNote(`Accepted ${offered.tool}.`);
    }
    if (!accepts) printNote("To accept, name the tools, or add --all.");
  });
}
