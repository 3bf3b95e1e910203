import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createConfinedWorld, type RunOptions, watch } from "./confined.js";
import { PEERS } from "./peers.js";
import { CLI, PROJECT } from "./world.js";

const HOSTS = {
  "203.0.113.1": "example.test api.example.test deep.api.example.test git.example.test packages.example.test",
  "203.0.113.2": "other.test locked.test",
  "127.0.0.1": "localhost loopback.example.test",
  "10.7.7.7": "private.example.test",
  "169.254.7.7": "link-local.example.test",
};

/**
 * Real names, ports and TLS with no outside network: the warden and the servers share a network
 * namespace of the test's own, in which every address is the loopback.
 */
export async function createInternet() {
  const world = createConfinedWorld();
  const served = join(world.root, "served");
  mkdirSync(served);
  const hosts = world.write(
    join(world.root, "hosts"),
    Object.entries(HOSTS)
      .map((entry) => `${entry.join(" ")}\n`)
      .join(""),
  );
  const names = Object.values(HOSTS).flatMap((line) => line.split(" ").map((name) => `DNS:${name}`));
  await world.outside(
    `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=${names.join(",")}`,
    { cwd: served },
  );
  const setup = `mount --bind ${hosts} /etc/hosts; ip link set lo up; ip route add local 0.0.0.0/0 dev lo
    exec node ${PROJECT}/test/support/services.mjs ${served} ${PEERS}`;
  const services = watch(world.start("unshare", ["--map-root-user", "--mount", "--net", "sh", "-ec", setup]));
  await services.until("listening");

  const certificate = join(served, "cert.pem");
  const env = {
    NODE_EXTRA_CA_CERTS: certificate,
    CURL_CA_BUNDLE: certificate,
    GIT_SSL_CAINFO: certificate,
    PIP_CERT: certificate,
    npm_config_cafile: certificate,
  };
  const enter = [
    "--target",
    String(services.child.pid),
    "--user",
    "--mount",
    "--net",
    "--preserve-credentials",
  ];
  return {
    ...world,
    served,
    requests: () => services.output().match(/^request .*/gm) ?? [],
    sh(script: string, options: RunOptions = {}) {
      const lorica = ["node", CLI, "run", ...(options.flags ?? []), "--", "sh", "-c", script];
      return world.exec("nsenter", [...enter, "env", "-C", world.workspace, ...lorica], {
        env: { ...env, ...options.env },
      });
    },
  };
}

export const allow = (...hosts: string[]) => ({ flags: hosts.flatMap((host) => ["--allow-host", host]) });
