// A real console on its loopback port, and real runs for it to show, all in the test's own process.
import { request } from "node:http";
import { expect, onTestFinished, vi } from "vitest";
import { LocalBackend } from "../../../src/ui/console/local/backend.js";
import { serveConsole } from "../../../src/ui/console/loopback.js";
import { openSession } from "../../../src/warden/session/open.js";
import type { WardedWorld } from "../../support/warded.js";
import type { World } from "../../support/world.js";

/** Starts a console for the world's home. `get` and `post` call its API as a signed-in page does. */
export async function openConsole(world: Pick<World, "home">) {
  const backend = new LocalBackend(world.home);
  const server = await serveConsole(backend, 0);
  onTestFinished(async () => {
    server.close();
    // Chains are verified in the background, in a queue. Wait for it to drain before the home is removed.
    await backend.checks.again("a");
    await backend.close();
  });
  const [origin, token] = server.newLink().split("/#token=");

  // Not `fetch`, which does not let a caller set `Host`.
  const send = (path: string, headers = {}, body?: string) =>
    new Promise<{ status: number; headers: object; text: string }>((resolve, reject) => {
      request(origin + path, { method: body === undefined ? "GET" : "POST", headers }, async (response) => {
        const text = Buffer.concat(await response.toArray()).toString();
        resolve({ status: response.statusCode, headers: response.headers, text });
      })
        .on("error", reject)
        .end(body);
    });
  const authorization = `Bearer ${JSON.parse((await send("/enter", { origin }, token)).text)}`;

  /** Resolves to the response's JSON, or rejects with its status and error fields. */
  async function call(path: string, body?: string) {
    const { status, text } = await send(`/api${path}`, { authorization, origin }, body);
    if (status !== 200) throw Object.assign(new Error(), { status }, JSON.parse(text));
    return JSON.parse(text);
  }

  const get = (path: string) => call(path);
  return {
    server,
    origin,
    authorization,
    send,
    get,
    post: (path: string, body: object = {}) => call(path, JSON.stringify(body)),
    /** Resolves to the only held call, once there is one. */
    heldCall: () =>
      vi.waitFor(
        async () => {
          const { approvals } = await get("/overview");
          expect(approvals).toHaveLength(1);
          return approvals[0];
        },
        { timeout: 20_000, interval: 10 },
      ),
  };
}

/** Opens an unconfined run of agent "a" under the world's policy, with a real gate. */
export async function startRun(world: WardedWorld, command = ["helper", "--fix"]) {
  const spec = { home: world.home, agent: "a", flags: { policy: world.policy } };
  const session = await openSession({ spec, command, onNote: () => {} });
  let ending: Promise<unknown> | undefined;
  const end = (code = 0) => {
    ending ??= session.end({ code });
    return ending;
  };
  onTestFinished(async () => void (await end()));
  return {
    id: session.run.identity.id,
    end,
    propose: (tool: string, args = {}, reason?: string) =>
      session.services.gate.admit({ source: "claim", tool, arguments: args, reason }),
  };
}
