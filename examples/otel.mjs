// An agent makes one call that is allowed and one that is refused, and its record becomes a trace.
// Usage: node examples/otel.mjs [ENDPOINT]. Without a collector's endpoint, nothing is sent anywhere.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** @typedef {{ name: string, attributes: { key: string, value: { stringValue?: string } }[] }} Span */

const project = fileURLToPath(new URL("..", import.meta.url));
const root = mkdtempSync(join(tmpdir(), "lorica-otel-"));
const [workspace, policy] = [join(root, "shop"), join(root, "policy.yaml")];
const env = { ...process.env, LORICA_HOME: join(root, "state"), LORICA_AGENT: "example" };
const AGENT = `
  import { connectWarden } from ${JSON.stringify(new URL("../dist/warden/client/public.js", import.meta.url))};
  const warden = await connectWarden();
  await warden.act({ tool: "look_up_order", arguments: { order: 17 } }, () => "shipped");
  await warden.propose({ tool: "refund", arguments: { order: 17 } });
  warden.close();
`;

/** @param {string[]} args @returns {string} */
function lorica(...args) {
  const command = [join(project, "dist/bin/lorica.cjs"), ...args];
  return execFileSync(process.execPath, command, { cwd: workspace, env, encoding: "utf8" });
}

/** @param {Span} span @param {string} name @returns {string} */
function attribute({ attributes }, name) {
  return attributes.find(({ key }) => key === name)?.value.stringValue ?? "";
}

try {
  mkdirSync(workspace);
  writeFileSync(policy, "tools:\n  allow: [look_up_order]\n  deny: [refund]\n");
  writeFileSync(join(workspace, "agent.mjs"), AGENT);
  const readable = ["dist", "package.json"].flatMap((path) => ["--allow-read", join(project, path)]);
  lorica("run", "--quiet", "--policy", policy, ...readable, "--", "node", "agent.mjs");

  const [traces = ""] = lorica("otel", "--out", "-").split("\n");
  /** @type {Span[]} */
  const spans = JSON.parse(traces).resourceSpans[0].scopeSpans[0].spans;
  for (const span of spans) {
    const uri = attribute(span, "lorica.capsule.uri");
    const summary = lorica("inspect", `${uri}#outcome/summary`).trim();
    console.log(`${span.name}: ${attribute(span, "error.type") || "ok"}\n  ${uri}\n  ${summary}`);
  }
  if (process.argv[2]) lorica("otel", "--endpoint", process.argv[2]);
  console.log(lorica("verify"));
} finally {
  rmSync(root, { recursive: true, force: true });
}
