import { LoricaError } from "../errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { identityPath, readIdentity } from "../keys/index.js";
import { print } from "./output.js";

const FIRST_RECORD_HINT =
  "its first record makes one, as with lorica run; or name another agent with --agent";

export function exportPublicKey(flags: { agent?: string }): void {
  print(publicKeyOf(resolveAgent(flags.agent)));
}

export function publicKeyOf(agent: string): string {
  const folder = agentFolder(resolveHome(), agent);
  const identity = readIdentity(folder);
  if (identity) return identity.active.publicKey;
  throw new LoricaError(
    "KEY_MISSING",
    `agent ${agent} has no key at ${identityPath(folder)}`,
    FIRST_RECORD_HINT,
  );
}

export function noChain(agent: string): LoricaError {
  return new LoricaError("LEDGER_EMPTY", `agent ${agent} has no chain yet`, FIRST_RECORD_HINT);
}
