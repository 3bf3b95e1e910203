import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { SYSTEM_CLOCK } from "../../src/base/clock.js";
import { LeakScanner } from "../../src/sandbox/egress/leaks.js";
import { CredentialRoute } from "../../src/sandbox/egress/routes/route.js";
import { RouteServer } from "../../src/sandbox/egress/routes/server.js";
import { listen } from "./confined.js";
import { KEY } from "./models.js";

/**
 * A model route in this process, for tests that need too many cases to start a run for each. Its stand-in for the
 * gate refuses every tool whose name starts with `bad`.
 */
export async function serveRoute(
  upstream: string,
  { isRestricted = true, clock = SYSTEM_CLOCK, hold = async () => {} } = {},
) {
  const [judged, outcomes] = [[], []];
  const server = new RouteServer({
    access: { containmentRefusal: () => undefined },
    record: { waitForCapacity: async () => {}, add: () => {} },
    leaks: new LeakScanner(undefined, () => {}),
    clock,
    hasBudget: false,
    admit: async () => ({ finish: async (outcome) => void outcomes.push(outcome) }),
    messages: { notePrompt: async () => {}, noteAnswer: async () => {} },
    tools: {
      isRestricted: () => isRestricted,
      async decide(call) {
        judged.push(call);
        await hold();
        return call.name.startsWith("bad") ? `refused ${call.name}` : undefined;
      },
      isDenied: (tool) => tool.startsWith("bad") || tool.endsWith("_search"),
      noteVendorCall: async () => {},
      noteResults: async () => false,
    },
  });
  const login = { secrets: [KEY], headers: async () => ({ "x-api-key": KEY }) };
  const policy = { kind: "openai", url: upstream, key: "KEY", allow: [{ method: "POST", path: "/*" }] };
  const port = await listen(
    createServer({ noDelay: true }, server.createHandler(new CredentialRoute("model", policy, 0, login))),
  );
  onTestFinished(() => server.close());
  return { url: `http://127.0.0.1:${port}`, judged, outcomes };
}
