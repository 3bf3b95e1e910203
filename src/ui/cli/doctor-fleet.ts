import { errorMessage, LoricaError } from "../../base/errors.js";
import { isJoined } from "../../policy/orders/folder.js";
import type { Finding } from "./doctor.js";

/** Asks an overseer, on a machine that has joined one. */
export async function fleetFindings(home: string): Promise<Finding[]> {
  const seats = (["warden", "person"] as const).filter((seat) => isJoined(home, seat));
  if (seats.length === 0) return [{ name: "fleet", status: "off", detail: "this machine has joined none" }];
  const { Link } = await import("../../fleet/member/link.js");
  return Promise.all(
    seats.map(async (seat): Promise<Finding> => {
      let link: InstanceType<typeof Link> | undefined;
      try {
        link = new Link(home, seat);
        await link.call("GET", "/healthz");
        const { id, keyExchange = "" } = link.client;
        const detail = `${id}, over TLS 1.3 with ${keyExchange}`;
        if (keyExchange.includes("MLKEM")) return { name: "fleet", status: "ok", detail };
        return {
          name: "fleet",
          status: "weak",
          detail,
          cure: "for a post-quantum key exchange, both ends need a Node with OpenSSL 3.5, such as 24.5",
        };
      } catch (error) {
        return {
          name: "fleet",
          status: "weak",
          detail: errorMessage(error),
          cure: error instanceof LoricaError ? error.hint : undefined,
        };
      } finally {
        link?.close();
      }
    }),
  );
}
