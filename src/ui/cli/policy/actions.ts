// `lorica policy actions`. It is a separate module so that the other policy commands do not load the schema
// compiler.
import { type ActionOptions, type ActionTool, actionSchema } from "../../../schema/actions.js";
import { readDocument } from "../memory/documents.js";
import { printJson, printNote } from "../terminal/output.js";

/**
 * The file may hold a bare list of tools, the result of MCP's `tools/list`, or the whole JSON-RPC response.
 */
interface Listing {
  readonly tools?: unknown;
  readonly result?: Listing;
}

export async function actions(file: string, flags: ActionOptions): Promise<void> {
  const listing = (await readDocument(file)) as Listing | null;
  const tools = listing?.result?.tools ?? listing?.tools ?? listing;
  const { schema, omitted } = await actionSchema(tools as ActionTool[], flags);
  printNote(...omitted.map(({ name, rule }) => `left out ${name} (${rule})`));
  printJson(schema);
}
