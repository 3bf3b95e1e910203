// The servers of a small private internet: web, git, npm and pip over HTTP and TLS, and git over ssh.
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

const [folder, peers] = process.argv.slice(2);
const read = (name) => readFileSync(join(folder, name));

async function serveGit(request, response, { pathname, search }) {
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: folder,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "agent",
    REQUEST_METHOD: request.method,
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
    CONTENT_TYPE: request.headers["content-type"],
  };
  const backend = spawn("git", ["http-backend"], { env });
  request.pipe(backend.stdin);
  const answer = await buffer(backend.stdout);
  const end = answer.indexOf("\r\n\r\n");
  const headers = String(answer.subarray(0, end))
    .split("\r\n")
    .map((line) => line.split(": "));
  response.writeHead(200, Object.fromEntries(headers)).end(answer.subarray(end + 4));
}

function serve(request, response) {
  const url = new URL(request.url, "http://any");
  console.log(`request ${request.headers.host}${url.pathname} at ${request.socket.localAddress}`);
  const [scheme, login = ""] = request.headers.authorization?.split(" ") ?? [];
  const password = scheme === "Basic" ? atob(login).split(":")[1] : login;
  if (request.headers.host === "locked.test" && password !== "open-sesame")
    return response.writeHead(401).end();
  if (url.pathname.includes(".git/")) return serveGit(request, response, url);
  if (url.pathname === "/") return response.end(`hello ${request.headers.host}\n`);
  const file = url.pathname.replace(/\/$/, "/index.html");
  if (!existsSync(join(folder, file))) return response.writeHead(404).end();
  return response
    .writeHead(200, { "content-type": file.endsWith(".html") ? "text/html" : "application/json" })
    .end(read(file));
}

function serveSsh(client) {
  client.on("error", () => {}).on("authentication", (attempt) => attempt.accept());
  client.on("session", (acceptSession) =>
    acceptSession().on("exec", (accept, _reject, { command }) => {
      const [, service, path] = /^git-([a-z-]+) '(.*)'$/.exec(command);
      const channel = accept();
      const git = spawn("git", [service, join(folder, path)]);
      channel.pipe(git.stdin);
      git.stdout.pipe(channel, { end: false });
      git.on("close", (code) => {
        channel.exit(code);
        channel.end();
      });
    }),
  );
}

const ssh = createRequire(join(peers, "node/"))("ssh2");
const listeners = [
  [http.createServer(serve), 80],
  [http.createServer(serve), 8080],
  [https.createServer({ key: read("key.pem"), cert: read("cert.pem") }, serve), 443],
  [
    new ssh.Server({ hostKeys: [ssh.utils.generateKeyPairSync("ecdsa", { bits: 256 }).private] }, serveSsh),
    2222,
  ],
];
await Promise.all(
  listeners.map(([server, port]) => new Promise((ready) => server.listen(port, "0.0.0.0", ready))),
);
console.log("listening");
