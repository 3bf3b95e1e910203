import { expect, test } from "vitest";
import type { ToolPolicy } from "../../../src/policy/constitution/model.js";
import { findNearMisses } from "../../../src/policy/tools/near-misses.js";
import { createProject } from "./support.js";

const NOTHING: ToolPolicy = { allow: [], ask: [], deny: [], readOnly: [], rules: [], schemas: {} };

function forbid(tool: string, condition = "true"): Partial<ToolPolicy> {
  return {
    rules: [`forbid (principal, action${tool && ` == Action::"${tool}"`}, resource) when { ${condition} };`],
  };
}

test.each<[Partial<ToolPolicy>, string]>([
  [{ deny: ["bash"] }, 'in tools.deny, "bash" matches no known host\'s tool; did you mean "Bash"?'],
  [{ ask: ["Wirte"] }, '"Write"?'],
  [{ allow: ["webfetch"] }, '"WebFetch"?'],
  [{ readOnly: ["notebook*"] }, '"NotebookEdit"?'],
  [{ deny: ["Exec"] }, '"exec"?'],
  [{ deny: ["applypatch"] }, '"apply_patch"?'],
  [{ schemas: { Bash: { properties: { comand: {} } } } }, '"command"?'],
  [forbid("edit"), '"edit" matches a tool of OpenClaw only; did you mean "Edit"?'],
  [forbid("", 'action in [Action::"bash"]'), '"Bash"?'],
  [
    forbid("Bash", "context.args has comand"),
    '"comand" is not a known argument of Bash; did you mean "command"?',
  ],
  [forbid("", "context has args.comand"), '"command"?'],
  [forbid("exec", "context.args has comand"), '"command"?'],
  [forbid("Write", "context.paths has path"), "those are file_path, content"],
  [forbid("", "context.effects has command"), '"commands"?'],
  [forbid("", "context has arg"), '"args"?'],
])("%j has one near miss", (policy, words) => {
  expect(findNearMisses({ ...NOTHING, ...policy })).toEqual([expect.stringContaining(words)]);
});

test.each<Partial<ToolPolicy>>([
  { allow: ["*", "Bash", "Web*", "apply_patch", "files__read", "deploy"] },
  { deny: ["exec", "edit", "web_*"] },
  { deny: ["Edit", "edit"] },
  forbid("Bash", 'context.args has command && context.args.command like "*comand*" && context.calls > 3'),
  forbid("Bash", "context.args has workdir || context.args has is_background"),
  forbid("files__read", "context.args has paths"),
])("%j has none", (policy) => {
  expect(findNearMisses({ ...NOTHING, ...policy })).toEqual([]);
});

test("policy trust names a near miss, and still trusts the file", async () => {
  const { lorica, write } = createProject();
  write("lorica.yaml", "tools: { deny: [bash] }");
  expect(await lorica(["policy", "trust"])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/did you mean "Bash"\?\n.*Trusted/s),
  });
});
