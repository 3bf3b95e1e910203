// Downloads an agent's records from the overseer, byte for byte as they were sealed.
import { bundleHeaderLine } from "../../ledger/verify/export.js";
import type { ApiPage, ChainDetail } from "./api-types.js";
import { parseOverseerError } from "./client.js";
import type { FleetLink } from "./link.js";
import { chainPath, fetchAllPages } from "./operator-api.js";

/** Returns the chain's details, and the lines of a bundle that are downloaded as they are read. */
export async function downloadBundle(
  link: FleetLink,
  agent: string,
  onRecord: () => void,
): Promise<{ chain: ChainDetail; lines: AsyncIterable<string> }> {
  const chain = await link.call<ChainDetail>("GET", chainPath(agent));
  const texts = await fetchAllPages<{ hash: string; text: string }>(link, `${chainPath(agent)}/policies`);
  const policies = Object.fromEntries(texts.map(({ hash, text }) => [hash, text]));
  const checkpoints = chain.checkpoint === null ? [] : [{ note: chain.checkpoint, anchors: [] }];
  async function* lines(): AsyncIterable<string> {
    yield bundleHeaderLine({ agent, origin: chain.origin, checkpoints, policies });
    for await (const json of downloadRecords(link, agent, {})) {
      onRecord();
      yield json;
    }
  }
  return { chain, lines: lines() };
}

/**
 * Yields each record's stored JSON text, which `JSON.parse` would not preserve. The overseer puts each record of
 * a page on its own line, so only the first and last lines of a page are parsed.
 */
export async function* downloadRecords(
  link: FleetLink,
  agent: string,
  filter: Record<string, string>,
): AsyncIterable<string> {
  for (let after: string | null | undefined; after !== null; ) {
    const query = new URLSearchParams({ ...filter, limit: "1000", ...(after && { after }) });
    const [opening, ...lines] = (await downloadText(link, `${chainPath(agent)}/records?${query}`)).split(
      "\n",
    );
    after = (JSON.parse(`${opening}${lines.pop()}`) as ApiPage<never>).next;
    yield* lines.map((line) => line.replace(/,$/, ""));
  }
}

export async function downloadText({ client }: FleetLink, path: string): Promise<string> {
  const answer = await client.send("GET", path);
  if (answer.status === 200) return answer.text;
  throw parseOverseerError(answer);
}
