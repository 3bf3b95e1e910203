import { type ActionOptions, type ActionTool, actionSchema } from "../../schema/actions.js";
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
  const { schema, omitted } = await actionSchema(tools as ActionTool[], flags);
  tell(...omitted.map(({ name, rule }) => `left out ${name} (${rule})`));
  printJson(schema);
}
