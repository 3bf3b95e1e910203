import { expect, test } from "vitest";
import { RateLimiter, REQUEST_BYTES_MIN } from "../../src/fleet/server/rate-limiter.js";
import { allRoutes } from "../../src/fleet/server/routes/all.js";

const routeAt = (method: string, path: string) =>
  allRoutes(undefined).find((route) => route.method === method && route.path === path);
const [RECORDS, LEASE, HEALTH] = [
  routeAt("POST", "/v1/chains/{chain}/records"),
  routeAt("POST", "/v1/lease"),
  routeAt("GET", "/healthz"),
];

function createLoad(bytesPerSecond: number) {
  const clock = { ms: 0 };
  const load = new RateLimiter(bytesPerSecond, () => clock.ms);
  const ask = (route, { bytes = 0, account = "w", work = async () => "passed" } = {}) =>
    load
      .admit({ account, tenant: "t", route, bytes }, work)
      .catch(({ code, seconds }) => `${code} ${seconds}`);
  async function passing(route, bytes = 0) {
    let count = 0;
    while ((await ask(route, { bytes })) === "passed") count++;
    return count;
  }
  return { clock, load, ask, passing };
}

test("a member gets ten seconds of its rate at once, then its rate, however small its requests", async () => {
  const { clock, load, ask, passing } = createLoad(4 * REQUEST_BYTES_MIN);
  expect(await passing(RECORDS)).toBe(41);
  load.forgetIdle();
  expect(await ask(RECORDS)).toBe("RATE_LIMITED 1");
  expect(await ask(RECORDS, { account: "other" })).toBe("passed");
  clock.ms += 2000;
  expect(await passing(RECORDS)).toBe(8);
  clock.ms += 3_600_000;
  expect(await passing(RECORDS)).toBe(41);
});

test("a batch larger than the burst passes, and the next request is told exactly how long to wait", async () => {
  const { clock, ask } = createLoad(1 << 20);
  expect(await ask(RECORDS, { bytes: 16 << 20 })).toBe("passed");
  expect(await ask(RECORDS)).toBe("RATE_LIMITED 6");
  clock.ms += 6000;
  expect(await ask(RECORDS)).toBe("passed");
});

test("no other request uses up a lease's rate or its place, and leases have a limit of their own", async () => {
  const { ask, passing } = createLoad(1 << 20);
  for (let count = 0; count < 16; count++) void ask(RECORDS, { work: () => new Promise(() => {}) });
  expect(await ask(RECORDS)).toBe("OVERSEER_BUSY 1");
  expect(await passing(HEALTH)).toBe(1001);
  expect(await passing(LEASE)).toBe(1001);
});
