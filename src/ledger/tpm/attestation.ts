// Makes TPM quotes: signed statements of how this machine booted, and which code and constitution it runs.
import assert from "node:assert/strict";
import { ECDH } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import type { TpmMeasurement } from "./measurement.js";
import { BOOT_PCRS, bootDigest, MEASURED_PCR, type Quote, quoteFlaw } from "./quote.js";
import { type TpmTools, withTpmTools } from "./tools.js";

const ATTEMPTS = 3;
const POINT_BYTES = 65;

/**
 * The values that an operator pins, in hex: this TPM's attestation key, and a digest of how the machine
 * booted.
 */
export function describeTpm(): { key: string; boot: string } {
  return withTpmTools((tools) => ({
    key: deriveAttestationKey(tools),
    boot: bootDigest(readBootPcrs(tools)),
  }));
}

/**
 * Has the TPM sign a measurement, the boot PCRs and a 32-byte challenge. The TPM cannot check that the
 * measurement is true.
 */
export function createQuote({ code, constitution }: TpmMeasurement, challenge: Buffer): Quote {
  for (const digest of [code, constitution]) assert.match(digest, /^[0-9a-f]{64}$/);
  assert.equal(challenge.length, 32);
  return withTpmTools((tools) => {
    const key = deriveAttestationKey(tools);
    let flaw: string | undefined;
    // The lock does not stop another user or program from changing the same PCR, so check the quote and
    // retry.
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const signed = extendAndQuote(tools, [code, constitution], challenge);
      const made: Quote = {
        version: "1",
        key,
        ...signed,
        boot_pcrs: readBootPcrs(tools),
        code,
        constitution,
      };
      flaw = quoteFlaw(made, { key, code, constitution }, challenge);
      if (!flaw) return made;
    }
    throw new LoricaError(
      "TPM_BUSY",
      `the TPM gave no valid quote: ${flaw}`,
      `end whatever else uses PCR ${MEASURED_PCR}, then retry`,
    );
  });
}

function deriveAttestationKey(tools: TpmTools): string {
  tools.derivePrimary("endorsement", "sign", ["-c", "key", "-f", "der", "-o", "spki"]);
  const point = tools.read("spki").subarray(-POINT_BYTES);
  return String(ECDH.convertKey(point, "prime256v1", undefined, "hex", "compressed"));
}

function extendAndQuote(
  tools: TpmTools,
  digests: readonly string[],
  challenge: Buffer,
): Pick<Quote, "attest" | "signature"> {
  tools.run("pcrreset", [MEASURED_PCR]);
  tools.run(
    "pcrextend",
    digests.map((digest) => `${MEASURED_PCR}:sha256=${digest}`),
  );
  const asked = ["-l", `${BOOT_PCRS},${MEASURED_PCR}`, "-q", challenge.toString("hex"), "-g", "sha256"];
  tools.runAndUnload("quote", ["-c", "key", ...asked, "-m", "attest", "-s", "signature", "-f", "plain"]);
  return { attest: tools.read("attest").toString("hex"), signature: tools.read("signature").toString("hex") };
}

function readBootPcrs(tools: TpmTools): string {
  tools.run("pcrread", [BOOT_PCRS, "-o", "boot"]);
  const values = tools.read("boot");
  if (values.length === 8 * 32) return values.toString("hex");
  throw new LoricaError(
    "TPM_FAILED",
    "the TPM has no SHA-256 PCRs",
    "turn them on in the firmware's settings",
  );
}
