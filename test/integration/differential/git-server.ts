// A git server over HTTP, with push and LFS. A repository is created when it is first asked for.
import { execFileSync, spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { writeFile } from "./machine.js";

export const GIT_PORT = 8418;
export const GIT = `http://127.0.0.1:${GIT_PORT}`;

const ENVIRONMENT = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };

function git(...args: string[]): string {
  return execFileSync("git", args, { env: ENVIRONMENT, encoding: "utf8" });
}

async function answerGit(root: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const url = new URL(request.url ?? "", GIT);
  const backend = spawn("git", ["-c", "uploadpack.allowFilter=true", "http-backend"], {
    env: {
      ...ENVIRONMENT,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "dev",
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
      GIT_PROTOCOL: request.headers["git-protocol"]?.toString(),
    },
    stdio: ["pipe", "pipe", "inherit"],
  });
  request.pipe(backend.stdin);
  const output = await buffer(backend.stdout);
  const end = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
}

/** Implements the batch API and the basic transfers. */
async function answerLfs(root: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, oid] = request.url?.match(/\/objects\/([0-9a-f]{64})$/) ?? [];
  if (request.url?.endsWith("/objects/batch")) {
    const batch = (await json(request)) as { operation: string; objects: { oid: string }[] };
    const objects = batch.objects.map((object) => ({
      ...object,
      actions: { [batch.operation]: { href: GIT + request.url?.replace(/batch$/, object.oid) } },
    }));
    response
      .writeHead(200, { "content-type": "application/vnd.git-lfs+json" })
      .end(JSON.stringify({ objects }));
  } else if (oid && request.method === "PUT") {
    writeFile(join(root, "lfs", oid), await buffer(request));
    response.end();
  } else if (oid && existsSync(join(root, "lfs", oid))) response.end(readFileSync(join(root, "lfs", oid)));
  else response.writeHead(404).end();
}

export function gitServer(root: string): RequestListener {
  return (request, response) => {
    const [, name] = request.url?.match(/^\/([\w-]+\.git)\//) ?? [];
    if (!name) return void response.writeHead(404).end();
    if (!existsSync(join(root, name)))
      git("init", "--quiet", "--bare", "--template=", "--initial-branch=main", join(root, name));
    void (request.url?.includes("/info/lfs/") ? answerLfs : answerGit)(root, request, response);
  };
}

/** The refs of each repository on the server, and the LFS objects. */
export function remoteState(root: string): Record<string, string> {
  return Object.fromEntries(
    (existsSync(root) ? readdirSync(root) : []).map((name) => [
      `remote ${name}`,
      name === "lfs"
        ? readdirSync(join(root, name)).sort().join("\n")
        : git("--git-dir", join(root, name), "for-each-ref"),
    ]),
  );
}
