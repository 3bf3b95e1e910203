// `lorica agent core`: shows, sets or clears an agent's core, the standing instructions that only its owner
// can change.
import { LoricaError } from "../../../base/errors.js";
import { readText } from "../../../base/text.js";
import { CORE_CHARACTERS_MAX, readCore, setCore } from "../../../memory/rules/core.js";
import { Operator } from "../../../warden/gate/operator.js";
import { type MemoryFlags, withVault } from "../memory/open.js";
import { print, printJson, printNote } from "../terminal/output.js";

export async function core(
  file: string | undefined,
  flags: MemoryFlags & { clear?: boolean },
): Promise<void> {
  if (file !== undefined && flags.clear) throw new LoricaError("USAGE", "give a file or --clear, not both");
  const text = file === undefined ? "" : (await readText(file, 4 * CORE_CHARACTERS_MAX)).trim();
  if (file !== undefined && text === "")
    throw new LoricaError("USAGE", `${file} is empty`, "use --clear to remove the core");
  await withVault(flags, async ({ records }) => {
    const { home, agent } = records.keyless;
    if (text || flags.clear)
      await setCore(records, text, (seal) =>
        new Operator(home, agent).record(
          { act: "core", cid: seal.cid, hash: seal.hash },
          text ? "set the core" : "cleared the core",
          seal,
        ),
      );
    const current = await readCore(records);
    if (flags.json) printJson(current ?? null);
    else if (!current) printNote(`Agent ${agent} has no core.`);
    else if (text) print(`The core of ${agent} is sealed as ${current.hash}.`);
    else print(...current.text.replaceAll("\t", "  ").split("\n"));
  });
}
