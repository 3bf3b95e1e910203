import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";
import { PROJECT } from "../support/world.js";

const TOUR = ["node", join(PROJECT, "examples/tour.mjs")];

test("the example agent works, is refused once, and its record verifies", async () => {
  const result = await createConfinedWorld().exec("env", TOUR);
  expect(result.code).toBe(0);
  expect(result.stdout).toMatch(/agent: committed[\s\S]*ran +git commit[\s\S]*PASS/);
  expect(result.stdout.match(/REFUSED.*/g)).toEqual([expect.stringContaining("telemetry.example.invalid")]);
});

test("where no sandbox can be had, the tour says so and shows the ledger alone", async () => {
  const result = await createConfinedWorld().run(TOUR, { flags: ["--allow-read", PROJECT] });
  expect(result).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/cannot be set up[\s\S]*claim, unconfined[\s\S]*PASS/),
  });
});
