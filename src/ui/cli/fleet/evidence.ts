// The `fleet` commands that read from the overseer: `log`, `export`, `checkpoint` and `get`.
import { LoricaError } from "../../../base/errors.js";
import { count, shellWord } from "../../../base/words.js";
import { downloadBundle, downloadRecords, downloadText } from "../../../fleet/member/download.js";
import type { Link } from "../../../fleet/member/link.js";
import type { ChainDetail } from "../../../fleet/member/reports.js";
import { chainPath } from "../../../fleet/member/steering.js";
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
    for await (const json of downloadRecords(link, agent, filter))
      yield flags.json ? json : standaloneLine(decode(JSON.parse(json)));
  }
  await withLink("person", (link) => printLines(lines(link)));
}

export async function exportBundle(agent: string, flags: Target): Promise<void> {
  await withLink("person", async (link) => {
    let records = 0;
    const { chain, lines } = await downloadBundle(link, agent, () => records++);
    const { key, checkpoint } = chain;
    await withProgress(goesToFile(flags.out), (onProgress) => save(flags, counted(lines, onProgress)));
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
  await printLines((await withLink("person", (link) => downloadText(link, path))).trimEnd().split("\n"));
}
