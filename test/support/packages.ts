import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInternet } from "./internet.js";
import { PYTHON } from "./peers.js";

/** An internet with an npm package, `greeting`, and a git repository, `app.git`. */
export async function publishProject(registry = "packages.example.test") {
  const world = await createInternet();
  const write = (path: string, text: string) => world.write(join(world.root, path), text);
  write("greeting/package.json", JSON.stringify({ name: "greeting", version: "1.0.0" }));
  write("greeting/index.js", 'module.exports = "hello";');
  await world.outside(`npm pack --offline --pack-destination ${world.served}`, {
    cwd: join(world.root, "greeting"),
  });
  const tarball = readFileSync(join(world.served, "greeting-1.0.0.tgz"));
  const dist = {
    tarball: `https://${registry}/greeting-1.0.0.tgz`,
    integrity: `sha512-${createHash("sha512").update(tarball).digest("base64")}`,
  };
  write(
    "served/greeting",
    JSON.stringify({
      name: "greeting",
      "dist-tags": { latest: "1.0.0" },
      versions: { "1.0.0": { name: "greeting", version: "1.0.0", dist } },
    }),
  );

  write("app/package.json", JSON.stringify({ scripts: { build: "cc -o app app.c", test: "node --test" } }));
  write("app/.gitignore", "node_modules\n/app\n");
  write("app/app.c", '#include <stdio.h>\nint main(void) { printf("hello"); }\n');
  write(
    "app/app.test.js",
    'require("assert").equal(require("child_process").execFileSync("./app"), require("greeting"));',
  );
  await world.outside(
    `git init -q; git add .; git commit -qm first; git clone -q --bare . ${world.served}/app.git`,
    { cwd: join(world.root, "app") },
  );
  return world;
}

/** An internet with a Python package, `greeting`. */
export async function publishWheel(index = "packages.example.test") {
  const world = await createInternet();
  const wheel = "greeting-1.0-py3-none-any.whl";
  const write = (path: string, text: string) => world.write(join(world.served, path), text);
  write("simple/greeting/index.html", `<a href="https://${index}/${wheel}">${wheel}</a>`);
  write("greeting.py", 'print("hello from pip")');
  write("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n");
  write("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  write("greeting-1.0.dist-info/RECORD", "");
  await world.outside(`${PYTHON} -m zipfile -c ${wheel} greeting.py greeting-1.0.dist-info`, {
    cwd: world.served,
  });
  return world;
}
