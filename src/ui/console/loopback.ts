import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { CONSOLE_ADDRESS } from "../../base/urls.js";
import { createConsole } from "./app.js";
import type { Desk } from "./desk.js";

const TOKEN_LIFE_MS = 10 * 60_000;
/** A socket that has been closed is listed as root's. */
const ESTABLISHED = "01";

export interface Served {
  /** Lets one browser in. The token is in its fragment, so it stands in no request's line. */
  newLink(): string;
  /** The same, to pass on a command line, which every user can read. On Linux, only this user can redeem it. */
  ownLink(): string;
  close(): void;
}

/** A browser trades a token for a key that it sends in a header. A cookie would go to every port of this address. */
export async function serveConsole(desk: Desk, port: number): Promise<Served> {
  // Both by their digests, so that the time of a lookup tells nothing.
  const tokens = new Map<string, { untilMs: number; isOwn: boolean }>();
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
    const { untilMs = 0, isOwn } = tokens.get(token) ?? {};
    if (isOwn && !isFromThisUser(exchange.env.incoming.socket)) throw locked("that link is another user's");
    tokens.delete(token);
    if (untilMs < performance.now()) throw locked("that link has been used, or is too old");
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
  function link(isOwn: boolean): string {
    const token = newSecret();
    tokens.set(digest(token), { untilMs: performance.now() + TOKEN_LIFE_MS, isOwn });
    return `http://${address}:${(server.address() as AddressInfo).port}/#token=${token}`;
  }
  return {
    newLink: () => link(false),
    ownLink: () => link(process.platform === "linux"),
    close: () => server.close().closeAllConnections(),
  };
}

/** The kernel lists each socket with both its ends, as little-endian hex, and with its owner. */
function isFromThisUser({ remoteAddress, remotePort, localAddress, localPort }: Socket): boolean {
  const end = (address = "", port = 0): string =>
    `${Buffer.from(address.split(".").map(Number)).reverse().toString("hex")}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
  const ends = `${end(remoteAddress, remotePort)} ${end(localAddress, localPort)} ${ESTABLISHED} `;
  const row = readFileSync("/proc/net/tcp", "latin1")
    .split("\n")
    .find((line) => line.includes(ends));
  return row?.trim().split(/ +/)[7] === String(process.getuid?.());
}
