// The `fleet` commands that read from the overseer: `log`, `export`, `checkpoint` and `get`.

import { count, shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import type { ChainDetail } from "../../../fleet/member/api-types.js";
import { downloadBundle, downloadRecords, downloadText } from "../../../fleet/member/download.js";
import type { FleetLink } from "../../../fleet/member/link.js";
import { chainPath } from "../../../fleet/member/operator-api.js";
import { decode } from "../../../record/decode.js";
import { parseTimeFlag } from "../arguments/times.js";
import { standaloneLine } from "../log/log.js";
import { type OutFlags, printLines, save } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";
import { goesToFile, withProgress, withRecordCount } from "../terminal/progress.js";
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
    ...(flags.since && { since: new Date(parseTimeFlag("--since", flags.since)).toISOString() }),
    ...(flags.until && { until: new Date(parseTimeFlag("--until", flags.until)).toISOString() }),
    ...(flags.refusals && { status: "blocked" }),
  };
  async function* lines(link: FleetLink): AsyncIterable<string> {
    for await (const json of downloadRecords(link, agent, filter))
      yield flags.json ? json : standaloneLine(decode(JSON.parse(json)));
  }
  await withLink("person", (link) => printLines(lines(link)));
}

export async function exportBundle(agent: string, flags: OutFlags): Promise<void> {
  await withLink("person", async (link) => {
    let records = 0;
    const { chain, lines } = await downloadBundle(link, agent, () => records++);
    const { key, checkpoint } = chain;
    await withProgress(goesToFile(flags.out), (onProgress) =>
      save(flags, withRecordCount(lines, onProgress)),
    );
    const cosigner = checkpoint === null ? undefined : await link.findCosigner(checkpoint);
    const witness = cosigner ? ` --witness ${cosigner}` : "";
    printNote(
      `Exported ${count(records, "record")} of agent ${agent}. To check them, with keys handed over apart from the file:`,
      `  lorica verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)} --pubkey ${key}${witness}`,
    );
  });
}

export async function checkpoint(agent: string, flags: OutFlags): Promise<void> {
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
