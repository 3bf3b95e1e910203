// Turns TPM failures into errors with a code and a hint.
import { accessSync, constants } from "node:fs";
import { errorCode, LoricaError } from "../../base/errors.js";
import { tpmAddress, tpmDevice } from "./locations.js";

const NAME_ANOTHER = "to use another TPM, set TPM2TOOLS_TCTI";

export function requireDevice(): void {
  const device = tpmDevice();
  try {
    if (device) accessSync(device, constants.R_OK | constants.W_OK);
  } catch (error) {
    if (errorCode(error) === "ENOENT")
      throw new LoricaError(
        "TPM_ABSENT",
        `there is no TPM at ${device}`,
        `turn it on in the firmware's settings, or give the virtual machine one; ${NAME_ANOTHER}`,
      );
    throw new LoricaError(
      "TPM_DENIED",
      `this user may not use ${device}`,
      "join the device's group, as with `sudo usermod -aG tss $USER`, and log in again",
    );
  }
}

/**
 * The error for a tool that failed, based on what it printed. The numbers are response codes from TPM 2.0,
 * part 2.
 */
export function toolFailure(tool: string, stderr: string): LoricaError {
  if (stderr.includes("Could not load tcti"))
    return new LoricaError("TPM_ABSENT", `no TPM answers at ${tpmAddress()}`, `start it; ${NAME_ANOTHER}`);
  const [, digits, reason] = /^ERROR: \w+\(0x([0-9a-f]+)\) - (.*)$/im.exec(stderr) ?? [];
  switch (Number.parseInt(digits ?? "", 16)) {
    case 0x1df:
      return new LoricaError(
        "TPM_FOREIGN",
        "it was sealed by another TPM, or by this one before it was cleared",
        "run `lorica keys unseal` on the machine that sealed it, and copy it again",
      );
    case 0x902:
    case 0x903:
    case 0x905:
      return new LoricaError(
        "TPM_FULL",
        "the TPM has no room left",
        "end other programs that use it, then run `tpm2_flushcontext --saved-session`",
      );
    case 0x921:
      return new LoricaError(
        "TPM_LOCKED_OUT",
        "the TPM is locked out after too many wrong passwords",
        "wait for it to recover, or run `tpm2_dictionarylockout --clear-lockout`",
      );
    case 0x9a2:
      return new LoricaError(
        "TPM_DENIED",
        "the TPM's owner or endorsement hierarchy has a password",
        "Lorica needs both to have none; `tpm2_changeauth` removes one",
      );
    default:
      return new LoricaError(
        "TPM_FAILED",
        `tpm2_${tool} failed: ${reason ?? /^ERROR: (.*)$/m.exec(stderr)?.[1] ?? "it did not finish"}`,
        "check that the TPM works with `tpm2_selftest`, and that tpm2-tools is 5.4 or later",
      );
  }
}
