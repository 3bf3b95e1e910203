// Loads the code for each kind of anchor on first use, so that a writer that only queues anchors starts
// quickly.
import { isObject, type Json, type JsonObject } from "../../record/capsule/canonical.js";
import type { Anchor, AnchorCheck, AnchorTrust } from "./model.js";

/** Gets an RFC 3161 time stamp for `text`, and verifies it. Only the SHA-256 of the text leaves the machine. */
export async function requestTimestamp(url: string, ca: string, text: string): Promise<Anchor> {
  return (await import("./timestamp.js")).requestTimestamp(url, ca, text);
}

/**
 * Verifies that `anchor` is for `text`. A bad anchor is reported in the result. This throws only if the
 * trusted node fails.
 */
export async function checkAnchor(anchor: Json, text: string, trust: AnchorTrust): Promise<AnchorCheck> {
  const { type, token, network, transaction }: JsonObject = isObject(anchor) ? anchor : {};
  const field = (value: Json | undefined): string => (typeof value === "string" ? value : "");
  if (type === "rfc3161")
    return (await import("./timestamp.js")).checkTimestamp(field(token), text, trust.ca);
  if (type === "solana")
    return (await import("./solana.js")).checkMemo(field(network), field(transaction), text, trust.rpc);
  return { status: "unconfirmed", reason: "it is of a kind that this Lorica does not know" };
}

export async function readBalance(
  url: string,
  walletFile: string,
): Promise<{ address: string; lamports: number }> {
  return (await import("./solana.js")).readBalance(url, walletFile);
}
