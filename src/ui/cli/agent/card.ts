// `lorica agent card`: issues an agent's card, or verifies one.
import { type Card, checkCard, issueCard } from "../../../agents/loop/card.js";
import { count, formatThousands, shellWord } from "../../../base/display.js";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { readText } from "../../../base/text.js";
import { isObject, type JsonObject } from "../../../record/capsule/canonical.js";
import { parseJson } from "../../../record/capsule/parse.js";
import { type OutFlags, save } from "../terminal/out-file.js";
import { EXIT, print, printError, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { describeTasks, labelledRows } from "./metrics.js";

const CARD_BYTES_MAX = 8 << 20;

interface Flags extends OutFlags {
  readonly agent?: string;
  readonly verify?: string;
  readonly chain?: string;
  readonly json?: boolean;
}

export async function card(flags: Flags): Promise<void> {
  if (flags.verify !== undefined) return verifyCard(flags.verify, flags);
  if (flags.chain !== undefined) throw new LoricaError("USAGE", "--chain needs --verify");
  const receipt = await withProgress(
    true,
    () => issueCard(resolveHome(), resolveAgent(flags.agent)),
    "reading the chain",
  );
  await save(flags, JSON.stringify(receipt, null, 2).split("\n"));
  printNote(`To check it: lorica agent card --verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)}`);
}

async function verifyCard(file: string, { chain, json }: Flags): Promise<void> {
  try {
    const receipt = parseCard(file, await readText(file, CARD_BYTES_MAX));
    const checked = await withProgress(
      chain !== undefined,
      () => checkCard(receipt, chain),
      "verifying the chain",
    );
    if (json) return printJson({ ...checked, recomputed: chain !== undefined });
    print(
      `Signed by ${checked.id}`,
      ...describeCard(checked),
      checked.since
        ? `Its chain confirms these figures. After the card it has ${count(checked.since.records, "more record")}, with ${count(checked.since.terminations, "termination")}.`
        : "These figures are self-reported. Use --chain to check them against an export of its chain.",
    );
  } catch (error) {
    if (errorCode(error) !== "CARD_INVALID") throw error;
    printError(error);
    process.exitCode = EXIT.checkFailed;
  }
}

function parseCard(file: string, text: string): JsonObject {
  try {
    const document = parseJson(text);
    if (isObject(document) && document.format === "lorica-receipt" && document.version === 1) return document;
    throw new Error("it has another format, or comes from a later version of Lorica");
  } catch (error) {
    throw new LoricaError("USAGE", `${file} is not a card: ${errorMessage(error)}`);
  }
}

function describeCard({ name, issued, covers, track_record: record, society }: Card): string[] {
  return labelledRows([
    ["name", name],
    ["issued", `${issued}, after ${count(covers, "record")} since ${record.born}`],
    ["tasks", describeTasks(record)],
    [
      "actions",
      `${formatThousands(record.actions.proposed)} proposed, ${formatThousands(record.actions.refused)} refused`,
    ],
    ["terminated", count(record.terminations, "time")],
    [
      "society",
      society
        ? `${society.name}: ${society.standing}, ${society.karma} karma, self-reported at ${society.head}`
        : "none",
    ],
  ]);
}
