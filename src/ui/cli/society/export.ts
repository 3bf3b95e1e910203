// `lorica society export` and `lorica society verify`.
import { verifyRecords } from "../../../agents/society/replay.js";
import { count } from "../../../base/display.js";
import { errorCode, LoricaError } from "../../../base/errors.js";
import { readText } from "../../../base/text.js";
import { save } from "../terminal/out-file.js";
import { EXIT, printError, printNote } from "../terminal/output.js";
import { isContinuation } from "../terminal/overwrite.js";
import { printOutcome, type SocietyFlags, withSociety } from "./open.js";
import { describeSociety, societyJson } from "./status.js";

const FILE_BYTES_MAX = 256 << 20;

export function exportRecords(flags: SocietyFlags & { out: string }): Promise<void> {
  return withSociety(flags, async (society) => {
    const { size, head } = society.replay;
    await save(flags, society.lines(), { mayOverwrite: isContinuation });
    printNote(`${count(size, "record")}. To replay them: lorica society verify FILE --head ${head}`);
  });
}

export async function verify(
  file: string | undefined,
  flags: SocietyFlags & { head?: string },
): Promise<void> {
  const head = flags.head?.trim().toLowerCase();
  if (head !== undefined && !/^[\da-f]{64}$/.test(head))
    throw new LoricaError("USAGE", "--head takes a record's hash, of 64 hex digits");
  try {
    const replay = await (file === undefined
      ? withSociety(flags, (society) => verifyRecords(society.lines(), head))
      : verifyRecords((await readText(file, FILE_BYTES_MAX)).split("\n"), head));
    const caveat = head
      ? []
      : [
          "To confirm that this is the society you expect and that no records were cut off, pass --head from an earlier export.",
        ];
    printOutcome(
      flags,
      societyJson(replay),
      describeSociety(replay),
      "Every record is signed, in order and allowed.",
      ...caveat,
    );
  } catch (error) {
    if (errorCode(error) !== "SOCIETY_ALTERED") throw error;
    printError(error);
    process.exitCode = EXIT.checkFailed;
  }
}
