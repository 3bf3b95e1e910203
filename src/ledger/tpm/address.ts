const USUAL_DEVICE = "/dev/tpmrm0";

/** Always spelled out: left to themselves, the tools go on to try a simulator on a port that anyone can open. */
export function tpmAddress(): string {
  return process.env.TPM2TOOLS_TCTI || `device:${USUAL_DEVICE}`;
}

/** Undefined if the TPM is reached in another way, as through a socket. */
export function tpmDevice(): string | undefined {
  return /^device:(.+)$/.exec(tpmAddress())?.[1];
}

export function isTpmDevice(realPath: string): boolean {
  return /^\/dev\/tpm(?:rm)?\d+$/.test(realPath) || realPath === tpmDevice();
}

/** A resource manager unloads what a program leaves in the TPM, and keeps programs out of each other's way. */
export function hasResourceManager(): boolean {
  return /^(?:device:\/dev\/tpmrm\d+$|tabrmd)/.test(tpmAddress());
}
