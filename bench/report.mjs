import { statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launchChromium, recordLongRun } from "./long-run.mjs";
import { CLI } from "./support.mjs";

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result>} */
export async function report(bench) {
  await recordLongRun(bench);
  const file = join(bench.root, "report.html");
  const writing = bench.run([process.execPath, CLI, "report", "--agent", "long", "--out", file]);
  const key = bench.run([process.execPath, CLI, "keys", "export-public", "--agent", "long"]).stdout.trim();
  const verifying = bench.run([process.execPath, CLI, "verify", file, "--pubkey", key]);

  const browser = await launchChromium(bench);
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  const began = performance.now();
  await page.goto(pathToFileURL(file).href);
  await page.locator("#verdict", { hasText: "signer is not confirmed" }).waitFor();
  const shownMs = performance.now() - began;
  await browser.close();

  const [written, verified, shown] = [writing.ms, verifying.ms, shownMs].map((ms) => (ms / 1000).toFixed(1));
  return {
    name: "A report of 100,000 records",
    figure: `${(statSync(file).size / 1e6).toFixed(0)} MB: ${written} s to write, ${verified} s for \`verify\`, ${shown} s for Chromium to check`,
    target: "none",
    met: true,
  };
}
