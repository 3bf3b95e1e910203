import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { generatePages } from "../scripts/docs/pages.mjs";

const read = (path: string) => readFileSync(path, "utf8");
const pagesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).flatMap((name) =>
    name.endsWith(".md") ? join(folder, name) : [],
  );
const MANUAL = pagesIn("docs");
const PAGES = ["README.md", "CHANGELOG.md", "test/released/README.md", ...MANUAL, ...pagesIn("src")];
const prose = (page: string) => read(page).replace(/^```.*?^```/gms, "");
const linksIn = (text: string) =>
  Array.from(text.matchAll(/\[([^\]]*)\]\(([^)\s]+)\)/g), ([, label, target]) => ({ label, target }));
const anchorsOf = (page: string) =>
  Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test("every link leads to a file, and to a heading in it", () => {
  const broken = PAGES.flatMap((page) =>
    linksIn(prose(page)).flatMap(({ target }) => {
      const [path, anchor] = target.split("#");
      const file = path ? join(dirname(page), path) : page;
      const leads =
        target.startsWith("https:") || (existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)));
      return leads ? [] : `${page}: ${target}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the manual's index leads to every page", () => {
  const linked = linksIn(read("docs/README.md")).map(({ target }) => join("docs", target.split("#")[0]));
  expect(MANUAL.filter((page) => !linked.includes(page))).toEqual(["docs/README.md"]);
});

test("the generated pages are current (`npm run docs` rewrites them)", async () => {
  for (const [path, text] of await generatePages()) expect(read(path), path).toBe(text);
});

test("the compliance page disclaims certification and FIPS validation", () => {
  expect(read("docs/reference/compliance.md")).toMatch(/holds no certification.*not FIPS-validated/);
});

test("every promise of the threat model names a test that exists", () => {
  const promises = read("docs/concepts/threat-model.md").match(/^\| (?!Promise).*/gm);
  for (const row of promises) {
    const named = linksIn(row).filter(({ target }) => target.endsWith(".test.ts"));
    expect(named, row).not.toEqual([]);
    for (const { label, target } of named)
      expect(read(join("docs/concepts", target)).includes(label), label).toBe(true);
  }
});

test("the architecture lists the folders that there are", () => {
  const listed = Array.from(read("docs/architecture.md").matchAll(/^\| `(\w+)\/` \|/gm), ([, name]) => name);
  const folders = readdirSync("src", { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? entry.name : [],
  );
  expect(listed.toSorted()).toEqual(folders.toSorted());
});

test("each folder of the source says what it is for, and has a folder of tests", () => {
  const folders = readdirSync("src");
  expect(folders.filter((name) => !existsSync(join("src", name, "README.md")))).toEqual([]);
  expect(folders.filter((name) => !existsSync(join("test", name)))).toEqual([]);
});
