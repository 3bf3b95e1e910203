// Each kind of anchor loads when it is used: a writer that only queues one should not wait for them.
import { isObject, type Json, type JsonObject } from "../../record/capsule/canonical.js";
import type { Anchor, AnchorCheck, AnchorTrust } from "./model.js";

/** Only the text's SHA-256 leaves the machine. The anchor has been checked when this returns. */
export async function requestTimestamp(url: string, ca: string, text: string): Promise<Anchor> {
  return (await import("./timestamp.js")).requestTimestamp(url, ca, text);
}

/** Throws only if the node that `trust` names does not answer. */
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
