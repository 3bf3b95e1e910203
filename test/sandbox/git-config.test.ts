import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findUnsafeLines } from "../../src/sandbox/git/config/harmless-settings.js";
import { parseGitConfig } from "../../src/sandbox/git/config/parse.js";

const PIECES = [
  "a",
  "B",
  " ",
  "\t",
  '"',
  "\\",
  "\\n",
  '\\"',
  "#",
  ";",
  "=",
  "[",
  "]",
  "\r",
  "\n",
  "[core]",
  "pager",
];
const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }).map((pieces) => pieces.join(""));
const line = fc.oneof(
  fc.constantFrom("[user]", "[core]", "[Branch]"),
  text.map((name) => `[branch "${name}"]`),
  fc.tuple(fc.constantFrom("name", "EOL", "description"), text).map(([key, value]) => `\t${key} =${value}`),
  text,
);

test("git reads from the lines that count as safe exactly the settings that were checked", () => {
  let compared = 0;
  const rules = { known: new Set<string>(), ownsWorkTree: () => false, isReachable: () => false };
  const property = fc.property(fc.array(line, { minLength: 4, maxLength: 12 }), (given) => {
    const lines = parseGitConfig(["[user]", ...given].join("\n"));
    const unsafe = findUnsafeLines(lines, rules);
    const kept = lines.filter((each) => !unsafe.includes(each));
    const input = kept.map((each) => `${each.text}\n`).join("");
    const { status, stdout } = spawnSync("git", ["config", "--file", "-", "--list", "-z"], {
      input,
      encoding: "utf8",
    });
    // Git before 2.45 turns a tab outside quotes into a space, which a branch's description may hold.
    const spelled = (name: string, value = "true") => `${name}=${value.replaceAll("\t", " ")}`;
    const gits = stdout
      .split("\0")
      .slice(0, -1)
      .map((entry) => spelled(...(entry.split(/\n(.*)/s) as [string, string])));
    const checked = kept.flatMap(({ setting }) => (setting ? spelled(setting.name, setting.value) : []));
    expect({ status, settings: gits }).toEqual({ status: 0, settings: checked });
    compared += checked.length;
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
  expect(compared).toBeGreaterThan(100);
});
