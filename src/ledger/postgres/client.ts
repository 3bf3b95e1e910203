// Wraps the `pg` client to connect as libpq does, including the second attempt that some `sslmode` values
// allow.
import type { Client, ClientConfig } from "pg";
import { errorCode, errorMessage } from "../../base/errors.js";
import { attemptsFor, PLAIN, splitTls } from "./tls.js";

const NO_TLS = "The server does not support SSL connections"; // The driver gives this error no code.
const STARTING_UP = "57P03";
const SECOND_TRY_MS_MIN = 1000;

type Driver = typeof import("pg");

/**
 * Returns a client class, for the driver's pool or for direct use. A `pg` client can connect only once, so
 * each instance is a proxy for the client of its latest attempt.
 */
export function clientClass(pg: Driver, url: string): new (config?: ClientConfig) => Client {
  const { rest: connectionString, given } = splitTls(url);
  return new Proxy(pg.Client, {
    construct(_, [config = {}]: ClientConfig[]): Client {
      let client = new pg.Client({ ...config, connectionString, ...PLAIN });

      async function negotiate(): Promise<void> {
        const deadline = performance.now() + (config.connectionTimeoutMillis ?? Infinity);
        const attempts = attemptsFor(client.host, given);
        const reasons = new Set<string>();
        for (const attempt of attempts) {
          client = new pg.Client({ ...config, connectionString, ...attempt });
          client.on("error", () => {}); // The next query reports a lost connection.
          const allowsSecondTry = watchAttempt(pg, client);
          try {
            await client.connect();
            return;
          } catch (error) {
            client.connection.stream.destroy();
            const isLast = attempt === attempts.at(-1) || deadline - performance.now() < SECOND_TRY_MS_MIN;
            const isFinal = isLast || !allowsSecondTry(error);
            if (errorMessage(error) !== NO_TLS || (isFinal && reasons.size === 0))
              reasons.add(errorMessage(error));
            if (isFinal) throw Object.assign(error as Error, { message: [...reasons].join("; then ") });
          }
        }
      }

      const connect = (done?: (error?: unknown) => void): Promise<void> =>
        done ? negotiate().then(() => done(), done) : negotiate();
      return new Proxy(client, {
        get(_, name): unknown {
          if (name === "connect") return connect;
          const value: unknown = Reflect.get(client, name);
          return typeof value === "function" ? value.bind(client) : value;
        },
        set: (_, name, value) => Reflect.set(client, name, value),
      });
    },
  });
}

/**
 * Watches a connection attempt, and returns a test of whether its error allows a second one. As in libpq,
 * only a server without TLS, a failed handshake or a refused login does.
 */
function watchAttempt(pg: Driver, { connection }: Client): (error: unknown) => boolean {
  let [isShakingHands, isLoggedIn] = [false, false];
  connection.once("sslconnect", () => {
    isShakingHands = true;
    connection.stream.once("secureConnect", () => {
      isShakingHands = false;
    });
  });
  connection.once("authenticationOk", () => {
    isLoggedIn = true;
  });
  return (error) =>
    error instanceof pg.DatabaseError
      ? !isLoggedIn && errorCode(error) !== STARTING_UP
      : isShakingHands || errorMessage(error) === NO_TLS;
}
