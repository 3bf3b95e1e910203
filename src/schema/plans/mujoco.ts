// Loads the optional MuJoCo WebAssembly package, and compiles a scene with it.
import { readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { parse, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { MainModule, MjData, MjModel } from "@mujoco/mujoco";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { invalidScene } from "./options.js";

const PACKAGE = "@mujoco/mujoco";
const VERSIONS = "^4.1.0";
const FILES_BYTES_MAX = 256 * 1024 * 1024;

export interface Simulator {
  readonly mujoco: MainModule;
  readonly model: MjModel;
  /**
   * Its arrays are views that become empty when the WASM heap grows, so never keep one across a call into
   * MuJoCo.
   */
  readonly data: MjData;
}

// Node has this global, but its types come only with the browser's.
declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Instance: new (code: object, imports: object) => object;
};

let compiled: Promise<object> | undefined;

/**
 * Loads a scene into a MuJoCo instance of its own, so that the garbage collector can free all of it and a
 * fault cannot affect another scene. Emscripten does keep the first instance in a process alive.
 */
export async function openSimulator(source: { file: string | URL } | { xml: string }): Promise<Simulator> {
  const mujoco = await instantiate();
  try {
    const model = compileModel(mujoco, source);
    return { mujoco, model, data: new mujoco.MjData(model) };
  } catch (error) {
    const message = errorMessage(error).replace(/^(?:(?:MuJoCo|Loading|XML)? ?error: )+/i, "");
    throw invalidScene(`MuJoCo cannot load it: ${message.trim().replace(/\n+/g, "; ")}`);
  }
}

async function instantiate(): Promise<MainModule> {
  const { default: create } = await import("@mujoco/mujoco").catch((cause: unknown) => {
    const hint = `install it with: npm install ${PACKAGE}@${VERSIONS}`;
    throw new LoricaError("MUJOCO_ABSENT", `rehearsing a plan needs ${PACKAGE}`, hint, { cause });
  });
  compiled ??= readFile(createRequire(import.meta.url).resolve(`${PACKAGE}/mujoco.wasm`)).then((bytes) =>
    WebAssembly.compile(bytes),
  );
  const code = await compiled;
  return create({
    instantiateWasm: (imports: object, receive: (instance: object, code: object) => void) =>
      receive(new WebAssembly.Instance(code, imports), code),
    // Print nothing: warnings are reported as verdicts, and stdout may be carrying a protocol.
    print() {},
    printErr() {},
  });
}

function compileModel(mujoco: MainModule, source: { file: string | URL } | { xml: string }): MjModel {
  const isText = "xml" in source;
  const path = isText
    ? resolve()
    : source.file instanceof URL
      ? fileURLToPath(source.file)
      : resolve(source.file);
  const { root } = parse(path);
  const inside = `/${path.slice(root.length).replaceAll(sep, "/")}`;
  return withHostFiles(mujoco, root, () => {
    if (!isText) return mujoco.MjModel.from_xml_path(inside);
    mujoco.FS.chdir(inside);
    return mujoco.MjModel.from_xml_string(source.xml);
  });
}

/**
 * Runs `load` with access to the host's files. MuJoCo sees only an in-memory file system, which is filled in
 * as it looks names up. So MuJoCo's own rules resolve includes and `meshdir`, and only files in use are read.
 */
function withHostFiles<Result>({ FS, MEMFS }: MainModule, root: string, load: () => Result): Result {
  const folders = FS.root.node_ops;
  const { lookup } = folders;
  const files: string[] = [];
  let bytes = 0;
  folders.lookup = (parent: unknown, name: string): unknown => {
    const inside = `${FS.getPath(parent)}/${name}`;
    const path = resolve(root, `.${inside}`);
    const entry = statSync(path, { throwIfNoEntry: false });
    if (entry?.isDirectory()) return MEMFS.createNode(parent, name, 0o040777, 0);
    if (!entry?.isFile()) return lookup(parent, name);
    bytes += entry.size;
    if (bytes > FILES_BYTES_MAX) throw new Error(`its files hold more than ${FILES_BYTES_MAX} bytes`);
    files.push(inside);
    const file = { contents: readFileSync(path), usedBytes: entry.size };
    return Object.assign(MEMFS.createNode(parent, name, 0o100444, 0), file);
  };
  try {
    return load();
  } finally {
    folders.lookup = lookup;
    for (const file of files) FS.unlink(file);
  }
}
