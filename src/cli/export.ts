import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { errorMessage, LoricaError } from "../errors.js";
import { syncFolder } from "../files.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { didKey } from "../keys/index.js";
import { ledgerPath, openLedger } from "../ledger/index.js";
import { isWithin, tracePath } from "../paths.js";
import { shellWord } from "../shell.js";
import { noChain, publicKeyOf } from "./keys.js";
import { count, print, printableJson, tell } from "./output.js";

export async function exportChain(flags: { out: string; agent?: string }): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const folder = agentFolder(resolveHome(), agent);
  if (!existsSync(ledgerPath(folder))) throw noChain(agent);
  const publicKey = publicKeyOf(agent);
  const ledger = await openLedger({ agent });
  let records = 0;

  /** A JSON array with a record on each line. */
  async function* lines(): AsyncIterable<string> {
    let previous: string | undefined;
    for await (const { json } of ledger.read()) {
      yield previous === undefined ? "[" : `${previous},`;
      previous = json;
      records++;
    }
    if (previous === undefined) throw noChain(agent);
    yield* [previous, "]"];
  }

  try {
    await (flags.out === "-" ? printLines(lines()) : saveLines(flags.out, lines(), dirname(folder)));
  } finally {
    await ledger.close();
  }
  const file = flags.out === "-" ? "FILE" : shellWord(flags.out);
  tell(
    `Exported ${count(records, "record")} of agent ${agent} (${await didKey(publicKey)}).`,
    `Public key: ${publicKey}`,
    "Hand over the key separately from the file. Either command checks the chain:",
    `  lorica verify ${file} --pubkey ${publicKey}`,
    `  capsule verify ${file} --pubkey ${publicKey}`,
  );
}

async function printLines(lines: AsyncIterable<string>): Promise<void> {
  for await (const line of lines) {
    print(printableJson(line));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

/** A file is replaced only by a whole export. A pipe or a device is written as it is. */
async function saveLines(out: string, lines: AsyncIterable<string>, agentsFolder: string): Promise<void> {
  const { real } = tracePath(out);
  if (isWithin(real, tracePath(agentsFolder).real)) {
    throw new LoricaError(
      "EXPORT_FAILED",
      `${out} lies among the agents' keys and ledgers`,
      "export elsewhere",
    );
  }
  const draft = `${real}.${randomUUID()}.tmp`;
  try {
    if (statSync(out, { throwIfNoEntry: false })?.isFile() === false)
      return await writeFile(out, ended(lines));
    await writeFile(draft, ended(lines), { flag: "wx", flush: true });
    await rename(draft, real);
    syncFolder(dirname(real));
  } catch (cause) {
    if (existsSync(draft)) await rm(draft);
    if (cause instanceof LoricaError) throw cause;
    const reason = errorMessage(cause).replace(draft, out);
    throw new LoricaError("EXPORT_FAILED", `cannot write ${out}: ${reason}`, undefined, { cause });
  }
}

async function* ended(lines: AsyncIterable<string>): AsyncIterable<string> {
  for await (const line of lines) yield `${line}\n`;
}
