import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError } from "../errors.js";
import { CONSOLE_ADDRESS } from "../places.js";
import { createConsole } from "./app.js";
import type { Desk } from "./desk.js";

const TOKEN_LIFE_MS = 10 * 60_000;

export interface Served {
  /** Lets one browser in. The token is in its fragment, so it stands in no request's line. */
  newLink(): string;
  close(): void;
}

/** A browser trades a token for a key that it sends in a header. A cookie would go to every port of this address. */
export async function serveConsole(desk: Desk, port: number): Promise<Served> {
  // Both by their digests, so that the time of a lookup tells nothing.
  const tokens = new Map<string, number>();
  const keys = new Set<string>();
  const digest = (secret: string | undefined): string => hash("sha256", secret ?? "");
  const newSecret = (): string => randomBytes(32).toString("base64url");
  const locked = (message: string): LoricaError =>
    new LoricaError(
      "CONSOLE_LOCKED",
      message,
      "press Enter where lorica console runs, and open the new link",
    );

  const app = createConsole({
    scheme: "http",
    deskFor({ incoming }) {
      if (keys.has(digest(incoming.headers.authorization))) return desk;
      throw locked("this browser has not been let in");
    },
  });
  app.post("/enter", async (exchange) => {
    const token = digest(await exchange.req.text());
    const untilMs = tokens.get(token) ?? 0;
    tokens.delete(token);
    if (untilMs < Date.now()) throw locked("that link has been used, or is too old");
    const key = newSecret();
    keys.add(digest(`Bearer ${key}`));
    return exchange.json(key);
  });

  const address = process.platform === "linux" ? CONSOLE_ADDRESS : "127.0.0.1";
  const listener = getRequestListener(app.fetch);
  // Another name is a site that has pointed its own at this machine. The last two are for a tunnel's near end.
  const isOwnHost = (host = ""): boolean =>
    [address, "127.0.0.1", "localhost"].includes(host.replace(/:\d+$/, ""));
  const server = createServer((request, response) =>
    isOwnHost(request.headers.host) ? listener(request, response) : response.writeHead(421).end(),
  );
  try {
    await once(server.listen(port, address), "listening");
  } catch (error) {
    throw new LoricaError(
      "PORT_UNAVAILABLE",
      `the console cannot listen: ${errorMessage(error)}`,
      "choose another with --port",
    );
  }
  return {
    newLink() {
      const token = newSecret();
      tokens.set(digest(token), Date.now() + TOKEN_LIFE_MS);
      return `http://${address}:${(server.address() as AddressInfo).port}/#token=${token}`;
    },
    close: () => server.close().closeAllConnections(),
  };
}
