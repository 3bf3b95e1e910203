import { expect, test } from "vitest";
import { describeRequestedCall } from "../../../src/sandbox/profile/tools.js";

const TOOLS = { write: { as: "Write", rename: { filePath: "file_path" } }, Bash: { runs: "nothing" } };

test("a tool is found in a profile's table whatever the case of its name", () => {
  expect(describeRequestedCall(TOOLS, { name: "Write", input: { filePath: "a" } }, "/w")).toMatchObject({
    tool: "Write",
    effects: { paths: ["/w/a"] },
  });
});

test("a profile cannot hide a standard tool's effects", () => {
  const { effects } = describeRequestedCall(TOOLS, { name: "Bash", input: { command: "ls" } });
  expect(effects).toEqual({ commands: ["ls"] });
});

test("a patch declares every file, however its header is spaced", () => {
  const input =
    "*** Add File:tight\r\n+*** Add File: text\n\u00a0*** Update File:  a\u2028b \n*** Move to: c";
  const { effects } = describeRequestedCall({}, { name: "apply_patch", input: { input } });
  expect(effects).toEqual({ paths: ["tight", "a\u2028b", "c"] });
});
