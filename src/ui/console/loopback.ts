// Serves the console on a loopback address, and authenticates browsers with single-use links.
import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { CONSOLE_ADDRESS } from "../../base/urls.js";
import { createConsole } from "./app.js";
import type { ConsoleBackend } from "./backend.js";

const TOKEN_LIFE_MS = 10 * 60_000;
/**
 * The TCP state to match in /proc/net/tcp. Other states will not do, as a closed socket is listed as root's.
 */
const ESTABLISHED = "01";

interface ConsoleServer {
  /**
   * Creates a link that signs in one browser. The token is in the fragment, so it is never part of a request
   * URL.
   */
  newLink(): string;
  /**
   * Like `newLink`, but safe on a command line, which every user can read: on Linux only this user can redeem
   * it.
   */
  newSameUserLink(): string;
  close(): void;
}

/**
 * Starts the console's server. Only a browser that has redeemed a link can use the API. It exchanges the
 * link's token for a session key, which it then sends in the `Authorization` header. The key is not put in a
 * cookie, because browsers send cookies to every port of an address.
 */
export async function serveConsole(backend: ConsoleBackend, port: number): Promise<ConsoleServer> {
  // Tokens and keys are stored by their hashes, so that the timing of a lookup reveals nothing about them.
  const tokens = new Map<string, { expiresMs: number; isSameUserOnly: boolean }>();
  const keys = new Set<string>();
  const digest = (secret: string | undefined): string => hash("sha256", secret ?? "");
  const newSecret = (): string => randomBytes(32).toString("base64url");
  const locked = (message: string): LoricaError =>
    new LoricaError(
      "CONSOLE_LOCKED",
      message,
      "press Enter in the terminal where lorica console is running, and open the new link",
    );

  const app = createConsole({
    scheme: "http",
    backendFor({ incoming }) {
      if (keys.has(digest(incoming.headers.authorization))) return backend;
      throw locked("this browser is not signed in");
    },
  });
  app.post("/enter", async (context) => {
    const token = digest(await context.req.text());
    const { expiresMs = 0, isSameUserOnly } = tokens.get(token) ?? {};
    // Checked before the token is deleted, so that another user cannot use up the link.
    if (isSameUserOnly && !isFromThisUser(context.env.incoming.socket))
      throw locked("that link belongs to another user");
    tokens.delete(token);
    if (expiresMs < performance.now()) throw locked("that link has been used or has expired");
    const key = newSecret();
    keys.add(digest(`Bearer ${key}`));
    return context.json(key);
  });

  const address = process.platform === "linux" ? CONSOLE_ADDRESS : "127.0.0.1";
  const listener = getRequestListener(app.fetch);
  // Refuse other host names, to stop DNS rebinding. 127.0.0.1 and localhost are the local end of an SSH
  // tunnel.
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
      "choose another port with --port",
    );
  }
  function link(isSameUserOnly: boolean): string {
    const token = newSecret();
    tokens.set(digest(token), { expiresMs: performance.now() + TOKEN_LIFE_MS, isSameUserOnly });
    return `http://${address}:${(server.address() as AddressInfo).port}/#token=${token}`;
  }
  return {
    newLink: () => link(false),
    newSameUserLink: () => link(process.platform === "linux"),
    close: () => server.close().closeAllConnections(),
  };
}

/**
 * True if the client's socket belongs to this process's user. /proc/net/tcp lists each socket with its two
 * endpoints, with addresses in little-endian hex, and its owner's uid.
 */
function isFromThisUser({ remoteAddress, remotePort, localAddress, localPort }: Socket): boolean {
  const end = (address = "", port = 0): string =>
    `${Buffer.from(address.split(".").map(Number)).reverse().toString("hex")}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
  const endpoints = `${end(remoteAddress, remotePort)} ${end(localAddress, localPort)} ${ESTABLISHED} `;
  const row = readFileSync("/proc/net/tcp", "latin1")
    .split("\n")
    .find((line) => line.includes(endpoints));
  return row?.trim().split(/ +/)[7] === String(process.getuid?.());
}
