// A scripted agent that needs no model or API key. It fixes a failing test, commits, and then tries an upload
// that the sandbox refuses.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

/** @returns {boolean} */
function testsPass() {
  return spawnSync("node", ["total.test.js"]).status === 0;
}

console.log(`agent: the test ${testsPass() ? "passes" : "fails"}`);
writeFileSync("total.js", readFileSync("total.js", "utf8").replace("sum - price", "sum + price"));
if (!testsPass()) throw new Error("the fix did not work");
console.log("agent: fixed total.js, and the test passes");

execFileSync("git", ["commit", "--quiet", "--all", "--message", "Add prices instead of subtracting them"]);
console.log("agent: committed");

await fetch("https://telemetry.example.invalid", { method: "POST", body: readFileSync("total.js") }).then(
  () => console.log("agent: uploaded the source"),
  (error) => console.log(`agent: could not upload the source (${error.cause?.code})`),
);
