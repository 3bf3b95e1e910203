// Formatters, clean-ups, shell work, dev servers and browser tests.
import { expect } from "vitest";
import { type Difference, type Job, json, sh, type Tool } from "../job.js";
import { TOOLCHAINS } from "../machine.js";
import { prettier, rbenv } from "./tools.js";

/** Writes `count` badly formatted modules, a hundred to a folder. */
export function generateModules(folder: string, count: number): string {
  return sh`
    mkdir -p $(seq -f ${folder}/part%g 0 ${Math.floor((count - 1) / 100)})
    for ((i = 0; i < ${count}; i++)); do echo "exports.value  =  {n:$i}" > ${folder}/part$((i / 100))/m$i.js; done`;
}

const webTools: Tool = { install: `cp -R ${TOOLCHAINS}/web/node_modules ~/work/app` };
const SITE = {
  ".gitignore": "node_modules\ndist\ntest-results\n",
  "package.json": json({ name: "site", type: "module", scripts: { dev: "vite --host 127.0.0.1" } }),
  "index.html": '<!doctype html><button>Press</button><script type="module" src="/main.js"></script>\n',
  "main.js":
    'document.querySelector("button").onclick = (event) => { event.target.textContent = "Pressed"; };\n',
};
const WAIT_FOR_SERVER = "curl -fsS --retry 60 --retry-connrefused --retry-delay 1";

export const EVERYDAY_JOBS: Job[] = [
  {
    name: "prettier formats 1,000 committed files",
    tools: [prettier],
    setup: `${generateModules("src", 1000)}; commit modules`,
    script:
      "prettier --write --log-level warn src; test $(git diff --name-only | wc -l) = 1000; git commit -qam format",
  },
  {
    name: "sed -i rewrites 3,500 files, first matching nothing",
    setup: `${generateModules("src", 3500)}; commit modules`,
    script: sh`
      git ls-files | xargs sed -i s/missing/absent/; git diff --quiet
      git ls-files | xargs sed -i s/value/result/`,
  },
  {
    name: "rm -rf removes 3,500 committed files",
    // This commit starts an automatic gc, which must end before the two sides are copied.
    setup: `${generateModules("legacy", 3500)}; git config gc.autoDetach false; commit modules`,
    script: "rm -rf legacy; git commit -qam 'Remove the legacy code'",
  },
  {
    name: "rm -rf removes 13,000 ignored files",
    files: { ".gitignore": "node_modules\n" },
    setup: generateModules("node_modules", 13_000),
    script: "rm -rf node_modules",
  },
  {
    name: "git clean -fdx removes build output and a few scratch files",
    files: { ".gitignore": "dist\n", ".claude/commands/review.md": "Review the change.\n" },
    setup: `${generateModules("dist", 4000)}; ${generateModules("scratch", 5)}`,
    script: "git clean -qfdx; test ! -e dist",
  },
  {
    name: "a folder of 1,000 files is moved, and the move is undone",
    setup: `${generateModules("src", 1000)}; commit modules`,
    script: "git mv src lib; git commit -qm move; git reset -q --hard HEAD~; chmod -R go-r src",
  },
  {
    name: "archives, links, modes, pipes, locks and unusual names",
    files: { "data/a b.txt": "one\n", "data/é.txt": "two\n", "data/run.sh": "#!/bin/sh\necho ran\n" },
    script: sh`
      ln -s "a b.txt" data/link; ln data/run.sh data/same.sh; chmod 600 data/é.txt
      tar -czf /tmp/data.tgz data; mkdir copy; tar -xzpf /tmp/data.tgz -C copy; cp -a data backup
      diff <(ls data) <(ls copy/data)
      mkfifo pipe; backup/run.sh > pipe & cat pipe > piped.txt; rm pipe
      flock lock truncate -s 1M sparse.img
      file=$(mktemp); whoami > "$file"; echo ~ >> "$file"; mv "$file" user.txt
      (umask 077; mkdir private)
      script -qec 'test -t 0' /dev/null`,
  },
  {
    name: "a tool keeps its settings, state and cache in the home folder",
    script: sh`
      for folder in .config .local/state .local/share .cache; do mkdir -p ~/$folder/tool; echo $folder > ~/$folder/tool/data; done
      echo dotfile > ~/.toolrc
      cat ~/.{config,local/state,local/share,cache}/tool/data ~/.toolrc > seen.txt`,
  },
  {
    name: "a script in ~/.local/bin runs, and a search covers the project",
    files: {
      "~/.local/bin/todos": "#!/bin/sh\nrg --sort path --hidden TODO src\n",
      "src/a.txt": "TODO: more\n",
    },
    script:
      "todos > /tmp/todos; grep -rl TODO . > /tmp/found; find . -name '*.txt' >> /tmp/found; cat /tmp/todos /tmp/found > report",
  },
  {
    name: "rbenv selects the project's Ruby",
    tools: [rbenv],
    files: { ".ruby-version": "3.1.2\n" },
    script: sh`eval "$(rbenv init - bash)"; rbenv which ruby | grep /.rbenv/versions/; ruby -e 'File.write("sum.txt", (1..9).sum)'`,
  },
  {
    name: "a server in the background answers on TCP and on a Unix socket, and is stopped",
    files: {
      "server.js": `const answer = (_, response) => response.end("ok");
require("node:http").createServer(answer).listen("app.sock", () => require("node:http").createServer(answer).listen(3000));
process.on("SIGTERM", () => { require("node:fs").rmSync("app.sock"); process.exit(); });
`,
    },
    script: sh`
      node server.js &
      ${WAIT_FOR_SERVER} -o tcp.txt http://localhost:3000
      curl -fsS --unix-socket app.sock -o unix.txt http://localhost
      kill $!; wait $!`,
  },
  {
    name: "Vite's dev server notices an edit, and Vite builds",
    tools: [webTools],
    files: SITE,
    script: sh`
      node_modules/.bin/vite --host 127.0.0.1 &
      ${WAIT_FOR_SERVER} -o /tmp/main.js http://127.0.0.1:5173/main.js
      timeout 60 sh -c 'until curl -s http://127.0.0.1:5173/main.js | grep Clicked; do sed -i s/Pressed/Clicked/ main.js; sleep 0.2; done'
      kill $!; wait $! || test $? = 143
      node_modules/.bin/vite build`,
  },
];

/** Chromium looks for updates by itself. The hosts are not allowed, so Lorica refuses them and says so. */
const CHROMIUM_CALLS_HOME: Difference = {
  refusals: expect.toSatisfy((refusals: string[]) =>
    refusals.every((refusal) =>
      /^(lookup|connect) [\w.-]+\.google(apis)?\.com \(not an allowed host\)$/.test(refusal),
    ),
  ),
};

export const BROWSER_JOBS: Job[] = [
  {
    name: "Playwright starts the dev server and tests a page in Chromium",
    tools: [webTools],
    files: {
      ...SITE,
      "playwright.config.js": `export default {
  webServer: { command: "node_modules/.bin/vite --host 127.0.0.1", url: "http://127.0.0.1:5173" },
  use: { launchOptions: { executablePath: "/usr/bin/chromium" } },
};
`,
      "page.spec.js": `import { expect, test } from "@playwright/test";
test("the button works", async ({ page }) => {
  await page.goto("http://127.0.0.1:5173");
  await page.click("button");
  await expect(page.locator("button")).toHaveText("Pressed");
});
`,
    },
    script: "node_modules/.bin/playwright test",
    difference: CHROMIUM_CALLS_HOME,
  },
  {
    name: "Puppeteer takes a screenshot in Chromium",
    tools: [webTools],
    files: {
      ...SITE,
      "screenshot.js": `import puppeteer from "puppeteer-core";
const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium", args: ["--no-sandbox"] });
const page = await browser.newPage();
await page.setContent("<h1>Hello</h1>");
await page.screenshot({ path: "page.png" });
await browser.close();
`,
    },
    script: "node screenshot.js",
    difference: CHROMIUM_CALLS_HOME,
  },
];
