// Creates join tokens, and reads the TPM measurements that an invitation can require.
import { LoricaError } from "../../base/errors.js";
import { readText } from "../../base/text.js";
import { OperatorKey } from "../../ledger/keys/operator.js";
import { describeTpm } from "../../ledger/tpm/attestation.js";
import { measureCode } from "../../ledger/tpm/measurement.js";
import type { FleetRole } from "../../policy/orders/names.js";
import type { TpmExpectation } from "../../policy/orders/orders.js";
import type { FleetLink } from "./link.js";
import { sendOrder } from "./operator-api.js";
import { encodeJoinToken, parseJoinToken } from "./token.js";

const MEASUREMENT_VERSION = 1;
const MEASUREMENT_BYTES_MAX = 4096;

interface InvitationRequest {
  readonly role: FleetRole;
  readonly name: string;
  readonly lifeMs: number;
  /** What the new warden's TPM must attest to. */
  readonly expectation?: TpmExpectation | undefined;
}

/** Returns a join token that pins this operator's key, or null in a fleet where SPIRE issues the identities. */
export async function requestJoinToken(
  link: FleetLink,
  { role, name, lifeMs, expectation }: InvitationRequest,
): Promise<string | null> {
  if (expectation) await sendOrder(link, { act: "expect", target: name, expectation });
  const body = { role, name, life_ms: lifeMs };
  const { token } = await link.call<{ token: string | null }>("POST", "/v1/invitations", { body });
  // The key is added here and not by the overseer, so a compromised overseer cannot choose whom a machine trusts.
  return (
    token && encodeJoinToken({ ...parseJoinToken(token), inviter: new OperatorKey(link.home).publicKey })
  );
}

/** What this machine's TPM would attest to, in the form that `readMeasurement` reads. */
export function measureMachine(): object {
  return { version: MEASUREMENT_VERSION, ...describeTpm(), code: measureCode() };
}

/** Reads a file that `lorica fleet measure` printed. */
export async function readMeasurement(path: string): Promise<TpmExpectation> {
  const text = await readText(path, MEASUREMENT_BYTES_MAX);
  const isHex = (value: unknown, digits: number): boolean =>
    typeof value === "string" && value.length === digits && /^[0-9a-f]+$/.test(value);
  try {
    const { version, key, code, boot } = JSON.parse(text);
    if (
      version === MEASUREMENT_VERSION &&
      isHex(key, 66) &&
      isHex(code, 64) &&
      (boot === undefined || isHex(boot, 64))
    )
      return { key, code, ...(boot && { boot }) };
  } catch {
    // Invalid JSON gets the same error as invalid fields.
  }
  throw new LoricaError(
    "USAGE",
    `${path} is not what \`lorica fleet measure\` prints`,
    "run that on the machine, and save all of it",
  );
}
