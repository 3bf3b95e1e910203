import { resolveAgent, resolveHome } from "../home.js";
import { governingConstitution } from "../orders/index.js";
import { type ActionOptions, type ActionTool, actionsUnder } from "../schema/index.js";
import { readDocument } from "./memory/documents.js";
import { printJson, tell } from "./output.js";

/** The list alone, the result of `tools/list`, or the whole response. */
interface Listing {
  readonly tools?: unknown;
  readonly result?: Listing;
}

export async function actions(file: string, flags: ActionOptions): Promise<void> {
  const listing = (await readDocument(file)) as Listing | null;
  const tools = listing?.result?.tools ?? listing?.tools ?? listing;
  const [home, agent] = [resolveHome(), resolveAgent(flags.agent)];
  const constitution = await governingConstitution({
    home,
    agent,
    cwd: process.cwd(),
    flags: { policy: flags.policy },
  });
  const { schema, omitted } = actionsUnder(tools as ActionTool[], { ...flags, constitution, agent });
  tell(...omitted.map(({ name, rule }) => `left out ${name} (${rule})`));
  printJson(schema);
}
