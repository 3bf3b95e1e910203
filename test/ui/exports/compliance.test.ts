import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createWorld, PROJECT } from "../../support/world.js";

const page = readFileSync(join(PROJECT, "docs/reference/compliance.md"), "utf8");

test("the committed compliance page is current (node scripts/write-compliance.mjs rewrites it)", () => {
  const fresh = join(createWorld().workspace, "compliance.md");
  execFileSync(process.execPath, [join(PROJECT, "scripts/write-compliance.mjs"), fresh]);
  expect(page).toBe(readFileSync(fresh, "utf8"));
});

test("it disclaims certification and FIPS validation, and its links lead to pages", () => {
  expect(page).toMatch(/holds no certification.*not FIPS-validated/);
  const linked = [...page.matchAll(/\]\(([^#)]+)/g)].map(([, name]) =>
    join(PROJECT, "docs/reference", name ?? ""),
  );
  expect(linked.length).toBeGreaterThan(0);
  expect(linked.filter((path) => !existsSync(path))).toEqual([]);
});
