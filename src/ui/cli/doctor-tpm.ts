import { errorMessage, LoricaError } from "../../base/errors.js";
import { isSealed, requireOwnSeal } from "../../ledger/keys/home-seal.js";
import { isSealedFile } from "../../ledger/keys/secret-file.js";
import { tpmState } from "../../ledger/tpm/state.js";
import { some } from "../../record/describe/phrases.js";
import type { Finding } from "./doctor.js";
import { keyFilesOf } from "./key-files.js";

type TpmFinding = Omit<Finding, "name">;

/** A TPM is optional, so its absence fails only a home that is sealed. */
export function tpmFinding(home: string): TpmFinding {
  try {
    requireOwnSeal(home);
    return stateOfSealing(home);
  } catch (error) {
    const cure = error instanceof LoricaError ? error.hint : undefined;
    return { status: "failed", detail: errorMessage(error), cure };
  }
}

function stateOfSealing(home: string): TpmFinding {
  const { usable, detail } = tpmState();
  const inForce = isSealed(home);
  const strays = keyFilesOf(home).filter((path) => isSealedFile(path) !== inForce);
  if (strays.length > 0)
    return {
      status: "weak",
      detail: `${inForce ? "in force, but not for" : "not in force, but still needed by"} ${some(strays)}`,
      cure: `run \`lorica keys ${inForce ? "seal" : "unseal"}\` again`,
    };
  if (inForce) return { status: "ok", detail: `in force: keys are sealed to ${detail}` };
  if (!usable) return { status: "off", detail: `none in use: ${detail}` };
  return {
    status: "off",
    detail: `available but not used: ${detail}`,
    cure: "`lorica keys seal` makes copies of the key files useless",
  };
}
