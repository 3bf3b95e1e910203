import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { launchChromium, recordLongRun } from "./long-run.mjs";
import { CLI, median, quantile } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const ROUNDS = 5;
const FRAME_MS = 1000 / 60;
/** Scrolls 30 rows a frame for 300 frames, and gives each frame's time. */
const SCROLL = `(async () => {
  const [list, times] = [document.querySelector("[role=listbox]"), []];
  for (let frame = 0; frame <= 300; frame++) {
    list.scrollTop += 30 * 48;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, at) => time - times[at]);
})()`;

/** @param {Bench} bench @returns {Promise<Result[]>} */
export async function consoleScreens(bench) {
  await recordLongRun(bench);
  const browser = await launchChromium(bench);
  /** @type {Awaited<ReturnType<typeof visit>>[]} */
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await visit(bench, await browser.newPage()));
  await browser.close();

  /** @param {string} name @param {"front" | "timeline" | "jump"} field @returns {Result} */
  const within = (name, field) => {
    const times = rounds.map((round) => round[field]);
    const figure = `${median(times).toFixed(0)} ms (worst ${Math.max(...times).toFixed(0)})`;
    return { name, figure, target: "at most 1 s", met: median(times) <= 1000 };
  };
  const frames = rounds.flatMap((round) => round.frames);
  const late = frames.filter((ms) => ms > 1.5 * FRAME_MS).length / frames.length;
  return [
    within("The console's first screen, from opening its link", "front"),
    within(`The timeline of a run of ${rounds[0]?.rows} records, from the click`, "timeline"),
    within("Its last row, from pressing End", "jump"),
    {
      name: "Scrolling it, while its chain is being verified",
      figure: `${(100 * late).toFixed(1)}% of frames late (median ${median(frames).toFixed(1)} ms, p99 ${quantile(frames, 0.99).toFixed(1)})`,
      target: "at most 5%",
      met: late <= 0.05,
    },
  ];
}

/**
 * A new console and a new page.
 * @param {Bench} bench @param {import("playwright-core").Page} page
 * @returns {Promise<{ front: number, timeline: number, jump: number, frames: number[], rows: string | null }>}
 */
async function visit(bench, page) {
  const served = spawn(process.execPath, [CLI, "console"], {
    env: bench.env,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const [link] = await once(createInterface(served.stdout), "line");
  /** @param {() => Promise<unknown>} act @param {string} selector @returns {Promise<number>} */
  async function timeUntil(act, selector) {
    const began = performance.now();
    await act();
    await page.evaluate(`(async () => {
      while (!document.querySelector(${JSON.stringify(selector)})) await new Promise(requestAnimationFrame);
    })()`);
    return performance.now() - began;
  }
  const front = await timeUntil(() => page.goto(link), "tbody a");
  await page.locator("tbody a").click();
  const run = page.locator('tbody a[href*="/run/"]');
  await run.waitFor();
  const timeline = await timeUntil(() => run.click(), "[role=option] .words bdi");
  const frames = /** @type {number[]} */ (await page.evaluate(SCROLL));
  const jump = await timeUntil(
    () => page.getByRole("listbox").press("End"),
    "[aria-selected=true] .words bdi",
  );
  const rows = await page.locator("[aria-selected=true]").getAttribute("aria-setsize");
  await page.close();
  served.kill();
  await once(served, "exit");
  return { front, timeline, jump, frames, rows };
}
