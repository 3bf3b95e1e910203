import { LoricaError } from "../../../base/errors.js";
import { count, shellWord } from "../../../base/words.js";
import { errorIn } from "../../../fleet/member/client.js";
import type { Link } from "../../../fleet/member/link.js";
import type { ChainDetail, Page } from "../../../fleet/member/reports.js";
import { allAt, chainPath } from "../../../fleet/member/steering.js";
import { BUNDLE, DOCUMENT_VERSION } from "../../../ledger/verify/formats.js";
import { decode } from "../../../record/decode.js";
import { standaloneLine } from "../log.js";
import { tell } from "../output.js";
import { counted, goesToFile, withProgress } from "../progress.js";
import { printLines, save, type Target } from "../save.js";
import { parseMoment } from "../times.js";
import { withLink } from "./common.js";

export async function log(
  agent: string,
  flags: {
    readonly since?: string;
    readonly until?: string;
    readonly refusals?: boolean;
    readonly json?: boolean;
  },
): Promise<void> {
  const filter = {
    ...(flags.since && { since: new Date(parseMoment("--since", flags.since)).toISOString() }),
    ...(flags.until && { until: new Date(parseMoment("--until", flags.until)).toISOString() }),
    ...(flags.refusals && { status: "blocked" }),
  };
  async function* lines(link: Link): AsyncIterable<string> {
    for await (const json of recordsOf(link, agent, filter))
      yield flags.json ? json : standaloneLine(decode(JSON.parse(json)));
  }
  await withLink("person", (link) => printLines(lines(link)));
}

export async function exportBundle(agent: string, flags: Target): Promise<void> {
  await withLink("person", async (link) => {
    const { origin, key, checkpoint } = await link.call<ChainDetail>("GET", chainPath(agent));
    const texts = await allAt<{ hash: string; text: string }>(link, `${chainPath(agent)}/policies`);
    const policies = Object.fromEntries(texts.map(({ hash, text }) => [hash, text]));
    const checkpoints = checkpoint === null ? [] : [{ note: checkpoint, anchors: [] }];
    let records = 0;
    async function* lines(): AsyncIterable<string> {
      yield JSON.stringify({
        format: BUNDLE,
        version: DOCUMENT_VERSION,
        agent,
        origin,
        checkpoints,
        policies,
      });
      for await (const json of recordsOf(link, agent, {})) {
        records++;
        yield json;
      }
    }
    await withProgress(goesToFile(flags.out), (onProgress) => save(flags, counted(lines(), onProgress)));
    const cosigner = checkpoint === null ? undefined : await link.cosignerOf(checkpoint);
    const witness = cosigner ? ` --witness ${cosigner}` : "";
    tell(
      `Exported ${count(records, "record")} of agent ${agent}. To check them, with keys handed over apart from the file:`,
      `  lorica verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)} --pubkey ${key}${witness}`,
    );
  });
}

export async function checkpoint(agent: string, flags: Target): Promise<void> {
  const { checkpoint: note } = await withLink("person", (link) =>
    link.call<ChainDetail>("GET", chainPath(agent)),
  );
  if (note === null)
    throw new LoricaError(
      "LEDGER_EMPTY",
      `no checkpoint of ${agent} has been cosigned yet`,
      "on its machine: lorica fleet sync",
    );
  await save(flags, note.trimEnd().split("\n"));
}

export async function get(given: string): Promise<void> {
  const path = given.startsWith("capsule://") ? `/v1/resolve?${new URLSearchParams({ uri: given })}` : given;
  if (!/^\/\w/.test(path))
    throw new LoricaError("USAGE", "give a path such as /v1/chains, or a capsule:// URI");
  await printLines((await withLink("person", (link) => textAt(link, path))).trimEnd().split("\n"));
}

/** Each as it was stored, which `JSON.parse` would not leave it. A page has a line for each, between its first and its last. */
async function* recordsOf(link: Link, agent: string, filter: Record<string, string>): AsyncIterable<string> {
  for (let after: string | null | undefined; after !== null; ) {
    const query = new URLSearchParams({ ...filter, limit: "1000", ...(after && { after }) });
    const [opening, ...lines] = (await textAt(link, `${chainPath(agent)}/records?${query}`)).split("\n");
    after = (JSON.parse(`${opening}${lines.pop()}`) as Page<never>).next;
    yield* lines.map((line) => line.replace(/,$/, ""));
  }
}

async function textAt({ client }: Link, path: string): Promise<string> {
  const answer = await client.send("GET", path);
  if (answer.status === 200) return answer.text;
  throw errorIn(answer);
}
