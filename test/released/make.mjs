// Makes this release's folder. The work is done in namespaces, so that it names no real path, user or host.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const PROJECT = fs.realpathSync(fileURLToPath(new URL("../..", import.meta.url)));
const BYTES_MAX = 2_000_000;
const PACKED_FROM_BYTES = 32_000;
const ENTER = `
  hostname laptop && ip link set lo up && mount -t tmpfs tmpfs /dev/shm &&
  mount --rbind "$2" "$1/lorica" && mount --bind "$3" "$1/bin/node" &&
  mount --bind "$1/passwd" /etc/passwd && mount --rbind "$1" /home && cd /home/user &&
  exec env -i HOME=/home/user PATH=/home/bin:/usr/bin:/bin LANG=C.UTF-8 TZ=UTC \\
    unshare --map-user=1000 --map-group=1000 node /home/lorica/test/released/maker/main.mjs`;

const { version } = JSON.parse(fs.readFileSync(join(PROJECT, "package.json"), "utf8"));
const target = join(PROJECT, "test/released", version.split(".").slice(0, 2).join("."));
const stage = fs.mkdtempSync(join(tmpdir(), "lorica-released-"));
try {
  for (const name of ["lorica", "bin", "user"]) fs.mkdirSync(join(stage, name));
  fs.writeFileSync(join(stage, "bin/node"), "");
  fs.writeFileSync(join(stage, "passwd"), "user:x:1000:1000::/home/user:/bin/sh\n");
  const namespaces = ["--map-root-user", "--mount", "--uts", "--net"];
  execFileSync("unshare", [...namespaces, "sh", "-c", ENTER, "sh", stage, PROJECT, process.execPath], {
    stdio: "inherit",
  });
  collect(join(stage, "user/out"));
} finally {
  fs.rmSync(stage, { recursive: true });
}

/**
 * On the boot that made the folder, the tests' ten years would count as a jump of the clock.
 * @param {string} path @param {Buffer} bytes @returns {Buffer}
 */
function asAfterRestart(path, bytes) {
  if (!path.endsWith("/clock.json")) return bytes;
  return Buffer.from(JSON.stringify({ ...JSON.parse(bytes.toString()), boot: "00000000" }));
}

/** @param {string} out */
function collect(out) {
  const written = fs
    .readdirSync(out, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !/^made\.json$|-shm$/.test(entry.name))
    .map(({ parentPath, name }) => relative(out, join(parentPath, name)))
    .sort()
    .map((path) => ({ path, bytes: asAfterRestart(path, fs.readFileSync(join(out, path))) }));
  const modules = fs.realpathSync(join(PROJECT, "node_modules"));
  // A report's script names its modules by path, so node_modules must not be a link to elsewhere.
  const foreign = [PROJECT, modules, stage, "/root/", "/work/", "/home/lorica"];
  for (const { path, bytes } of written) {
    const found = foreign.find((text) => bytes.includes(text));
    if (found) throw new Error(`${path} names ${found}`);
  }
  const files = written.map(({ path, bytes }) =>
    path.startsWith("handed/") && bytes.length >= PACKED_FROM_BYTES
      ? { path: `${path}.gz`, bytes: gzipSync(bytes, { level: 9 }) }
      : { path, bytes },
  );
  const size = files.reduce((sum, { bytes }) => sum + bytes.length, 0);
  if (size > BYTES_MAX) throw new Error(`the folder would have ${size} bytes`);

  fs.rmSync(target, { recursive: true, force: true });
  for (const { path, bytes } of files) {
    fs.mkdirSync(join(target, path, ".."), { recursive: true });
    fs.writeFileSync(join(target, path), bytes);
  }
  const made = {
    note: "Every key and passphrase in this folder is throwaway.",
    version,
    ...JSON.parse(fs.readFileSync(join(out, "made.json"), "utf8")),
    files: Object.fromEntries(files.map(({ path, bytes }) => [path, hash("sha256", bytes)])),
  };
  fs.writeFileSync(join(target, "made.json"), `${JSON.stringify(made, null, 2)}\n`);
  console.log(`Wrote ${files.length} files, ${size} bytes, to ${target}`);
}
