import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../support/confined.js";
import { startConsole, visit } from "../support/console.js";

const HOSTILE = "<img src=x onerror=alert(1)>\u001b[2J\u202egpj.sh";
const SHOWN = "<img src=x onerror=alert(1)>\\u001b[2J\\u202egpj.sh";

async function openDraft(script: string, meanwhile = "true") {
  const world = createConfinedWorld();
  Object.assign(world.env, { LORICA_AGENT: "helper" });
  world.write(".gitignore", "out/\n");
  world.write("total.js", "export const total = (a, b) => a + b;\n");
  await world.repository();
  const result = await world.run(["sh", "-ec", script, "-", HOSTILE], { flags: ["--draft"] });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  await world.outside(meanwhile);
  const visitor = await visit((await startConsole(world)).link);
  await visitor.sees("1 item needs your attention");
  await visitor.follow("1 draft waits for your review");
  await visitor.page.getByRole("row", { name: /waiting for review.*\d [kKM]i?B/ }).waitFor();
  return {
    ...visitor,
    world,
    open: () => visitor.follow(/^[\da-f]{8}$/),
    tick: (name: string) => visitor.page.getByLabel(`Tick ${name}`, { exact: true }).check(),
    has: (name: string) => existsSync(join(world.workspace, name)),
    read: (name: string) => readFileSync(join(world.workspace, name), "utf8"),
  };
}

test("an operator reviews a draft, resolves a conflict, applies it file by file and as a whole, and undoes that", async () => {
  const { world, page, sees, press, follow, inspect, open, tick, has, read } = await openDraft(
    `echo 'export const total = (a, b) => Math.round(a + b);' > total.js
     git commit -qam "Round the total $1"
     echo "$1" > "$1"; echo odd > "$(printf 'odd\\377\\n+name')"; echo theirs > tracked.txt
     mkdir out; echo built > out/bundle.js; echo 'echo hook' > .git/hooks/pre-push; echo 'export A=1' > .envrc`,
    "echo mine > tracked.txt",
  );
  await inspect("drafts");
  await open();
  await sees("+export const total = (a, b) => Math.round(a + b);");
  await sees("Branch main advanced, with 1 new commit.");
  await sees(`Round the total ${SHOWN}`);
  await sees(`+${SHOWN}`);
  await sees("added odd\\udcff\\n+name (file 644)");
  await sees("1 conflict.");
  await inspect("draft", "phone");

  await press("Take the draft’s version of tracked.txt");
  await press("Replace mine");
  await sees("There is no conflict.");
  expect(read("tracked.txt")).toBe("theirs\n");
  await press("Undo the last apply…");
  await sees("Restores");
  await press("Undo");
  await sees("1 conflict.");
  expect(read("tracked.txt")).toBe("mine\n");

  await tick(SHOWN);
  await tick(".envrc");
  await press("Apply 2 ticked…");
  await sees("It would write: 2 added.");
  await inspect("draft-apply", "dark");
  await press("Apply");
  await sees("1 protected file");
  await page.getByRole("heading", { name: "3 changed files" }).waitFor();
  expect([HOSTILE, ".envrc", ".git/hooks/pre-push", "out"].filter(has)).toEqual([HOSTILE, ".envrc"]);
  expect(read("total.js")).toContain("=> a + b");

  await press("Apply everything…");
  await page.getByLabel("On a conflict, replace my version").check();
  await press("Apply");
  await page.getByRole("heading", { name: "3 changed files" }).waitFor({ state: "detached" });
  await page.getByRole("heading", { name: "1 ignored file" }).waitFor();
  await inspect("draft-applied");
  expect(await world.outside("git log -1 --format=%s; cat tracked.txt odd*")).toBe(
    `Round the total ${HOSTILE}\ntheirs\nodd\n`,
  );
  expect([".git/hooks/pre-push", "out"].filter(has)).toEqual([]);

  await follow(/^run /);
  await sees("on a draft");
  await follow("Changed files");
  await sees(/paths changed in the draft/);
  expect(await page.getByRole("button", { name: /Undo/ }).count()).toBe(0);
  await inspect("draft-run");

  const report = join(world.root, "report.html");
  expect(await world.lorica(["report", "--out", report])).toMatchObject({ code: 0 });
  await page.goto(pathToFileURL(report).href);
  await sees(
    /change 0 files outside drafts\. 1 run worked on a draft.* changed 6 files there.* applied, in whole or in part, 3 times/,
  );
});

test("a long draft is paged, must be reloaded after a later run, goes onto a branch, and is discarded", async () => {
  const { world, page, sees, press, open, tick, has } = await openDraft(
    "for n in $(seq 100 349); do echo $n > f$n; done; touch .envrc; mkdir out; cd out; seq 2000 | xargs touch",
  );
  const patches: string[] = [];
  page.on(
    "request",
    (request) => /\/patch.*group=changed/.test(request.url()) && patches.push(request.url()),
  );
  await open();
  await sees("1 to 100 of 250");
  await tick("all 250 changed");
  await page.getByLabel("Pages of changed files").getByRole("button", { name: "Next" }).click();
  await page.getByLabel("Tick f200").uncheck();
  await page.getByText("f201", { exact: true }).click();
  await sees("+201");
  expect(patches).toHaveLength(1);
  expect(await page.getByLabel("Tick .envrc").isChecked()).toBe(false);
  await press("Apply 249 ticked…");
  await page.getByRole("dialog").getByRole("button", { name: "Check for conflicts" }).click();
  await sees("It would write: 249 added.");

  await world.sh("echo later > f100", { flags: ["--continue-draft", "last"] });
  await press("Apply");
  await sees(/has changed since this page was loaded\. Nothing was done/);
  expect(has("f100")).toBe(false);
  await press("Cancel");
  await sees("A run has worked on this draft");
  await press("Reload");

  await press("Apply to a new branch…");
  await page.getByLabel("Branch name").fill("night");
  await press("Create the branch");
  await sees(/^Branch night is created/);
  expect(await world.outside("git show night:f100; git status --porcelain")).toBe("later\n");

  await press("Discard…");
  await press("Discard");
  await sees("No draft is waiting");
});
