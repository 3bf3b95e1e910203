import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { listFolder } from "../../../src/sandbox/workspace/list-folder.js";
import { createWorld } from "../../support/world.js";

test("a large folder is listed exactly as a small one is", () => {
  const { workspace } = createWorld();
  for (let index = 0; index < 1500; index++) writeFileSync(`${workspace}/file-${index}`, "");
  writeFileSync(Buffer.from(`${workspace}/not-utf8-\xff`, "latin1"), "");
  mkdirSync(`${workspace}/Folder`);
  symlinkSync("Folder", `${workspace}/link`);
  const listAs = (size: number) =>
    listFolder(workspace, size).map((entry) => [
      entry.name,
      entry.isFile(),
      entry.isDirectory(),
      entry.isSymbolicLink(),
    ]);
  const large = listAs(1 << 20);
  expect(large).toHaveLength(1503);
  expect(large).toEqual(listAs(4096));
});
