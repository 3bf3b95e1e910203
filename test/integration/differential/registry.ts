// A company's registry for npm, PyPI, conda, Cargo, Go and Maven. Each has a small package named `greeting`.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import type { RequestListener } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PEERS } from "../../support/peers.js";
import { writeFile } from "./machine.js";

export const REGISTRY_PORT = 8873;
export const REGISTRY = `http://127.0.0.1:${REGISTRY_PORT}`;

const TOOLCHAINS = join(PEERS, "toolchains");

type Files = Record<string, string>;
type Pages = Record<string, string | Buffer>;

const digest = (algorithm: string, data: Buffer, encoding: "hex" | "base64" = "hex"): string =>
  createHash(algorithm).update(data).digest(encoding);

function archive(format: "tar.gz" | "tar.bz2" | "zip", files: Files): Buffer {
  const folder = mkdtempSync(join(tmpdir(), "lorica-"));
  try {
    for (const [path, text] of Object.entries(files))
      writeFile(join(folder, path), text, text.startsWith("#!") ? 0o755 : 0o644);
    const name = `archive.${format}`;
    const [program, ...flags] =
      format === "zip" ? ["jar", "--create", "--no-manifest", "--file"] : ["tar", "-acf"];
    execFileSync(program, [...flags, name, ...Object.keys(files)], { cwd: folder });
    return readFileSync(join(folder, name));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function npmTarball(manifest: object, files: Files): Buffer {
  const all = Object.entries({ "package.json": JSON.stringify(manifest), ...files });
  return archive("tar.gz", Object.fromEntries(all.map(([path, text]) => [`package/${path}`, text])));
}

function npmPages(): Pages {
  const folder = join(TOOLCHAINS, "tarballs");
  const tarballs = [
    ...readdirSync(folder).map((name) => readFileSync(join(folder, name))),
    ...["1.0.0", "1.1.0"].map((version) =>
      npmTarball({ name: "greeting", version }, { "index.js": 'module.exports = "hello";\n' }),
    ),
    npmTarball(
      { name: "shout", version: "1.0.0", bin: { shout: "cli.js" }, dependencies: { greeting: "^1.0.0" } },
      { "cli.js": '#!/usr/bin/env node\nconsole.log(require("greeting").toUpperCase());\n' },
    ),
    npmTarball(
      { name: "addon", version: "1.0.0", scripts: { install: "cc -o answer answer.c" } },
      { "answer.c": '#include <stdio.h>\nint main(void) { puts("42"); }\n' },
    ),
  ];
  const pages: Pages = {};
  const versions: Record<string, Record<string, object>> = {};
  for (const input of tarballs) {
    const manifest = JSON.parse(execFileSync("tar", ["-xzO", "package/package.json"], { input }).toString());
    const { name, version } = manifest;
    const path = `/npm/${name}/-/${name}-${version}.tgz`;
    const integrity = `sha512-${digest("sha512", input, "base64")}`;
    const release = {
      ...manifest,
      dist: { tarball: REGISTRY + path, integrity, shasum: digest("sha1", input) },
    };
    versions[name] = { ...versions[name], [version]: release };
    const time = Object.fromEntries(Object.keys(versions[name]).map((key) => [key, "2024-01-01T00:00:00Z"]));
    pages[path] = input;
    pages[`/npm/${name}/${version}`] = JSON.stringify(release);
    pages[`/npm/${name}`] = JSON.stringify({
      name,
      "dist-tags": { latest: version },
      versions: versions[name],
      time,
    });
  }
  return pages;
}

function pypiPages(): Pages {
  const metadata = "greeting-1.0.dist-info";
  const files: Files = {
    "greeting.py": 'TEXT = "hello"\n\ndef main():\n    print(TEXT)\n',
    [`${metadata}/METADATA`]: "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    [`${metadata}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${metadata}/entry_points.txt`]: "[console_scripts]\ngreet = greeting:main\n",
  };
  const record = [...Object.keys(files), `${metadata}/RECORD`].map((path) => `${path},,\n`).join("");
  const folder = join(TOOLCHAINS, "wheels");
  const wheels: [string, Buffer][] = [
    ["greeting-1.0-py3-none-any.whl", archive("zip", { ...files, [`${metadata}/RECORD`]: record })],
    ...readdirSync(folder).map((name): [string, Buffer] => [name, readFileSync(join(folder, name))]),
  ];
  return Object.fromEntries(
    wheels.flatMap(([name, wheel]) => [
      [`/pypi/files/${name}`, wheel],
      [
        `/pypi/simple/${name.replace(/-.*/, "").replace(/[_.]/g, "-")}/`,
        `<!DOCTYPE html><a href="/pypi/files/${name}#sha256=${digest("sha256", wheel)}">${name}</a>`,
      ],
    ]),
  );
}

function condaPages(): Pages {
  const index = {
    name: "greeting",
    version: "1.0",
    build: "0",
    build_number: 0,
    depends: [],
    noarch: "generic",
  };
  const name = "greeting-1.0-0.tar.bz2";
  const data = archive("tar.bz2", {
    "info/index.json": JSON.stringify(index),
    "info/files": "bin/greet\n",
    "bin/greet": "#!/bin/sh\necho hello\n",
  });
  const entry = { ...index, subdir: "noarch", size: data.length, sha256: digest("sha256", data) };
  return {
    [`/conda/noarch/${name}`]: data,
    "/conda/noarch/repodata.json": JSON.stringify({
      info: { subdir: "noarch" },
      packages: { [name]: entry },
    }),
  };
}

function cargoPages(): Pages {
  const crate = archive("tar.gz", {
    "greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\nedition = "2021"\n',
    "greeting-1.0.0/src/lib.rs": 'pub const TEXT: &str = "hello";\n',
  });
  const cksum = digest("sha256", crate);
  return {
    "/cargo/config.json": JSON.stringify({ dl: `${REGISTRY}/cargo/crates` }),
    "/cargo/gr/ee/greeting": JSON.stringify({
      name: "greeting",
      vers: "1.0.0",
      deps: [],
      features: {},
      cksum,
    }),
    "/cargo/crates/greeting/1.0.0/download": crate,
  };
}

function goPages(): Pages {
  const module = "example.test/greeting";
  const manifest = `module ${module}\n\ngo 1.19\n`;
  return {
    [`/go/${module}/@v/list`]: "v1.0.0\n",
    [`/go/${module}/@v/v1.0.0.info`]: '{"Version":"v1.0.0"}',
    [`/go/${module}/@v/v1.0.0.mod`]: manifest,
    [`/go/${module}/@v/v1.0.0.zip`]: archive("zip", {
      [`${module}@v1.0.0/go.mod`]: manifest,
      [`${module}@v1.0.0/greeting.go`]: 'package greeting\n\nconst Text = "hello"\n',
    }),
  };
}

function mavenPages(): Pages {
  const folder = join(TOOLCHAINS, "maven/repository");
  return Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((path) => statSync(join(folder, path)).isFile())
      .map((path) => [`/maven/${path}`, readFileSync(join(folder, path))]),
  );
}

const SECTIONS: Record<string, () => Pages> = {
  npm: npmPages,
  pypi: pypiPages,
  conda: condaPages,
  cargo: cargoPages,
  go: goPages,
  maven: mavenPages,
};
const built: Record<string, Pages | undefined> = {};

/** Each section is built when it is first asked for, and is the same from then on. */
export const registry: RequestListener = (request, response) => {
  const path = new URL(request.url ?? "", REGISTRY).pathname;
  const section = path.split("/")[1] ?? "";
  built[section] ??= SECTIONS[section]?.();
  const page = built[section]?.[path];
  if (page === undefined) return void response.writeHead(404).end("{}");
  const textType = path.endsWith("/") ? "text/html" : "application/json";
  response.setHeader("content-type", typeof page === "string" ? textType : "application/octet-stream");
  response.setHeader("content-length", Buffer.byteLength(page));
  response.end(page);
};

/** The `packageManager` field that `corepack use` writes for the registry's pnpm. */
export function pinnedPnpm(): string {
  const folder = join(TOOLCHAINS, "tarballs");
  const name = readdirSync(folder).find((file) => file.startsWith("pnpm-")) ?? "pnpm.tgz";
  return `${name.replace(/-(.*)\.tgz/, "@$1")}+sha512.${digest("sha512", readFileSync(join(folder, name)))}`;
}
