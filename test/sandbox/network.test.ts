import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { createConfinedWorld, eventually, listen } from "../support/confined.js";

async function webServer() {
  const requests: string[] = [];
  const port = await listen(
    createServer((request, response) => response.end(`hello ${requests.push(request.url ?? "")}`)),
  );
  return { port, requests };
}

async function freePort() {
  const server = createTcpServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

const fetching = (...urls: string[]) =>
  `for (const url of ${JSON.stringify(urls)}) console.log(await fetch(url).then((r) => r.text(), (e) => e.cause.code))`;

test("a lookup appears in the record after the program that made it", async () => {
  const world = createConfinedWorld();
  const names = ["a", "b", "c", "d", "e"].map((name) => `${name}.refused.test`);
  await world.sh(`${names.map((name) => `getent ahostsv4 ${name}`).join("; ")}; true`);
  const events = (await world.events()).filter(({ argv }) => argv?.[0] !== "sh").sort((a, b) => a.at - b.at);
  expect(events.map(({ op, argv, host }) => `${op} ${host ?? argv.at(-1)}`)).toEqual(
    names.flatMap((name) => [`exec ${name}`, `lookup ${name}`]),
  );
});

test("there is no network by default, and a refusal names the flag that would allow it", async () => {
  const world = createConfinedWorld();
  const { port, requests } = await webServer();
  const result = await world.node(fetching(`http://127.0.0.1:${port}`, "http://refused.test"));
  expect(result.stdout).toBe("ECONNREFUSED\nENOTFOUND\n");
  expect(requests).toEqual([]);
  expect(result.stderr).toContain(`--allow-host 127.0.0.1:${port})`);
  expect(result.stderr).toContain("--allow-host refused.test)");
  expect((await world.run(["cat", "/proc/net/dev"])).stdout.match(/\w+(?=:)/g)).toContain("lo");
  expect((await world.sh("tail -n +2 /proc/net/route")).stdout).toBe("");
});

test.each(["127.0.0.1", "localhost"])(
  "--allow-host %s:PORT reaches that service of the host and no other",
  async (host) => {
    const world = createConfinedWorld();
    const [allowed, other] = [await webServer(), await webServer()];
    const urls = [
      `127.0.0.1:${allowed.port}`,
      `localhost:${allowed.port}`,
      `127.0.0.1:${other.port}`,
      `127.0.0.2:${allowed.port}`,
    ];
    const result = await world.node(fetching(...urls.map((url) => `http://${url}`)), {
      flags: ["--allow-host", `${host}:${allowed.port}`],
    });
    expect(result.stdout).toBe("hello 1\nhello 2\nECONNREFUSED\nECONNREFUSED\n");
    expect(other.requests).toEqual([]);
    const connections = (await world.events()).filter(({ op }) => op === "connect");
    expect(connections.filter(({ refused }) => !refused)).toContainEqual(
      expect.objectContaining({ port: allowed.port, address: "127.0.0.1" }),
    );
    expect(connections.filter(({ refused }) => refused).map(({ port }) => port)).toEqual([
      other.port,
      allowed.port,
    ]);
  },
);

test("a datagram does not follow an allowed port out", async () => {
  const world = createConfinedWorld();
  const server = createSocket("udp4");
  onTestFinished(() => void server.close());
  await once(server.bind(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const first = once(server, "message");
  const send = (text: string) => [
    "-e",
    `const s = require("dgram").createSocket("udp4"); s.send("${text}", ${port}, "127.0.0.1", () => s.close())`,
  ];
  await world.run(["node", ...send("inside")], { flags: ["--allow-host", `127.0.0.1:${port}`] });
  await world.exec("node", send("outside"));
  expect(String((await first)[0])).toBe("outside");
});

test("an allowed service that is down refuses the connection, and that is no refusal of Lorica's", async () => {
  const world = createConfinedWorld();
  const port = await freePort();
  const result = await world.node(fetching(`http://127.0.0.1:${port}`), {
    flags: ["--allow-host", `127.0.0.1:${port}`],
  });
  expect(result.stdout).toBe("ECONNREFUSED\n");
  expect(await world.events("--refusals")).toEqual([]);
  expect(await world.events()).toContainEqual(
    expect.objectContaining({ op: "connect", port, error: "ECONNREFUSED" }),
  );
});

test("the command's own servers work, on a port that the host uses too", async () => {
  const { port, requests } = await webServer();
  const result = await createConfinedWorld().node(`import http from "node:http";
    http.createServer((_, response) => response.end("own")).listen(${port}).unref(); ${fetching(`http://localhost:${port}`)}`);
  expect(result.stdout).toBe("own\n");
  expect(result.stderr).not.toContain("refused");
  expect(requests).toEqual([]);
});

test("many large transfers at once arrive whole, after the client has finished sending", async () => {
  const port = await listen(createTcpServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)));
  const script = `import net from "node:net"; import { randomBytes } from "node:crypto"; import { buffer } from "node:stream/consumers";
    const echo = async (sent) => sent.equals(await buffer(net.connect({ port: ${port}, host: "127.0.0.1", allowHalfOpen: true }).end(sent)));
    console.log((await Promise.all(Array.from({ length: 100 }, () => echo(randomBytes(500_000))))).filter(Boolean).length)`;
  expect(
    (await createConfinedWorld().node(script, { flags: ["--allow-host", `127.0.0.1:${port}`] })).stdout,
  ).toBe("100\n");
});

test("what a blocking client sent just before it exited still arrives", async () => {
  let received = "";
  const port = await listen(createTcpServer((socket) => socket.on("data", (data) => (received += data))));
  await createConfinedWorld().run(["bash", "-c", `echo last words > /dev/tcp/127.0.0.1/${port}`], {
    flags: ["--allow-host", `127.0.0.1:${port}`],
  });
  await eventually(() => expect(received).toBe("last words\n"));
});

test.each(["127.0.0.1", "0.0.0.0", "localhost"])(
  "a dev server on %s is published to the host's loopback",
  async (address) => {
    const world = createConfinedWorld();
    const hostPort = await freePort();
    const server = `process.stdin.once("data", () => require("http").createServer((_, r) => r.end("dev")).listen(3000, "${address}", () => console.log("up"))); console.log("ready")`;
    const run = world.begin(["node", "-e", server], { flags: ["--publish", `${hostPort}:3000`] });
    await run.until("ready");
    await expect(once(connect(hostPort, "127.0.0.1"), "data")).rejects.toThrow("ECONNRESET");
    run.child.stdin?.write("\n");
    await run.until("up");
    expect(await (await fetch(`http://127.0.0.1:${hostPort}`)).text()).toBe("dev");
    await expect(once(connect(hostPort, "127.0.0.2"), "connect")).rejects.toThrow("ECONNREFUSED");
    run.child.kill("SIGTERM");
    await run.done;
    expect((await world.lorica(["log"])).stdout).toMatch(/served +port 3000/);
  },
);

test("a port that is taken stops the run before it starts", async () => {
  const world = createConfinedWorld();
  const result = await world.run(["echo", "started"], {
    flags: ["--publish", String((await webServer()).port)],
  });
  expect(result).toMatchObject({ code: 125, stdout: "", stderr: expect.stringContaining("EADDRINUSE") });
});

test("rubbish sent to the resolver does not harm it", async () => {
  const result =
    await createConfinedWorld().node(`import dgram from "node:dgram"; import dns from "node:dns/promises";
    const socket = dgram.createSocket("udp4").unref();
    for (const hex of ["", "00", "000000000001000000000000c00c00010001", "000000000001ffffffffffff00", "ff".repeat(2000)]) {
      await new Promise((sent) => socket.send(Buffer.from(hex, "hex"), 53, "127.0.0.1", sent));
    }
    console.log(await dns.resolve4("app.localhost"), await dns.resolveTxt("secret.refused.test").catch((e) => e.code));`);
  expect(result).toMatchObject({ code: 0, stdout: "[ '127.0.0.1' ] ENOTFOUND\n" });
});
