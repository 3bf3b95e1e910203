// `lorica memory add`.
import { LoricaError } from "../../../base/errors.js";
import { readText } from "../../../base/text.js";
import { CONTENT_BYTES_MAX } from "../../../memory/capture.js";
import { parseExpiry } from "../arguments/times.js";
import { print, printJson } from "../terminal/output.js";
import { type MemoryFlags, withVault } from "./open.js";

interface Flags extends MemoryFlags {
  readonly session?: string;
  readonly role: string;
  readonly name?: string;
  readonly supersedes?: string[];
  readonly expires?: string;
}

export async function add(words: string[], flags: Flags): Promise<void> {
  const { session, role, name, supersedes } = flags;
  const expires = parseExpiry(flags.expires);
  const isPiped = words.length === 0 && !process.stdin.isTTY;
  const content = isPiped ? (await readText("-", CONTENT_BYTES_MAX)).trim() : words.join(" ");
  if (content.trim() === "") throw new LoricaError("USAGE", "give the text to remember, or pipe it in");
  const added = await withVault(flags, (vault) =>
    vault.add({ session, messages: [{ role, name, content }], supersedes, expires }),
  );
  if (flags.json) printJson(added);
  else print(added.cid);
}
