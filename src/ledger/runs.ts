// Queries for the opening records of runs.
import { type DecodedAs, decodeAs } from "../record/decode.js";
import { RUN_DOMAIN } from "../record/envelope.js";
import type { Ledger } from "./ledger.js";

/** The opening records of the agent's runs, newest first. The runs of its MCP servers are left out. */
export async function* readRunOpenings(ledger: Ledger): AsyncIterable<DecodedAs<"run/open">> {
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    const opening = decodeAs(record, "run/open");
    if (opening && !opening.server) yield opening;
  }
}

/** The opening records of the runs that a run started: its MCP servers, and the checks of its tasks. */
export async function runsStartedBy(
  ledger: Ledger,
  { record: { id, sequence } }: DecodedAs<"run/open">,
): Promise<DecodedAs<"run/open">[]> {
  const started: DecodedAs<"run/open">[] = [];
  for await (const { record } of ledger.read({
    domain: RUN_DOMAIN,
    type: "workflow",
    afterSequence: sequence,
  })) {
    const opening = decodeAs(record, "run/open");
    if (opening && (opening.server?.of ?? opening.checks) === id) started.push(opening);
  }
  return started;
}
