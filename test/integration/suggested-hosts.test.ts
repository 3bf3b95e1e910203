import { test } from "vitest";
import { createInternet } from "../support/internet.js";
import { expectSuggestionToWork } from "../support/pasting.js";

test.each([
  ["a name", "", "other.test"],
  ["another port of an allowed name", "--allow-host other.test:443", "other.test"],
  ["an address", "", "203.0.113.2"],
  ["a name that leads to a private address", "--allow-host private.example.test", "private.example.test"],
  ["a name that leads to the loopback", "--allow-host loopback.example.test", "loopback.example.test"],
])("the flags suggested for %s work when they are pasted", async (_, first, host) => {
  const world = await createInternet();
  await expectSuggestionToWork(async (typed) => {
    const words = await world.outside(`printf '%s\\n' ${typed}`);
    return world.sh(`curl -sf http://${host}`, { flags: words.split("\n").filter(Boolean) });
  }, first);
});
