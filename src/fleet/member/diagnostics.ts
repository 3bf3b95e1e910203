// The fleet checks of `lorica doctor`.
import { isJoined, type MembershipKind } from "../../policy/orders/fleet-files.js";
import { type Diagnostic, diagnosticFromError } from "../../warden/operator/diagnostics.js";
import type { FleetLink } from "./link.js";

/** Contacts the overseer once for each membership that this machine has. With none, it contacts nobody. */
export async function diagnoseFleet(home: string): Promise<Diagnostic[]> {
  const joined = (["warden", "person"] as const).filter((kind) => isJoined(home, kind));
  if (joined.length === 0) return [{ name: "fleet", status: "off", detail: "this machine has joined none" }];
  return Promise.all(joined.map((kind) => diagnoseConnection(home, kind)));
}

async function diagnoseConnection(home: string, kind: MembershipKind): Promise<Diagnostic> {
  let link: FleetLink | undefined;
  try {
    link = new (await import("./link.js")).FleetLink(home, kind);
    await link.call("GET", "/healthz");
    const { id, keyExchange = "" } = link.client;
    const detail = `${id}, over TLS 1.3 with ${keyExchange}`;
    if (keyExchange.includes("MLKEM")) return { name: "fleet", status: "ok", detail };
    const cure = "for a post-quantum key exchange, both ends need a Node with OpenSSL 3.5, such as 24.5";
    return { name: "fleet", status: "weak", detail, cure };
  } catch (error) {
    return diagnosticFromError("fleet", "weak", error);
  } finally {
    link?.close();
  }
}
