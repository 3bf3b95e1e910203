import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";

/**
 * @typedef {object} Host
 * @property {string} address
 * @property {string[]} enter Put it before a command to run that there.
 * @property {() => void} cutOff Packets vanish, and neither end is notified.
 * @property {() => void} reconnect
 */

/**
 * Hosts in network namespaces of their own, on one bridge that leads nowhere else. It needs root.
 * @returns {Promise<{ addHost(): Promise<Host>, close(): void }>}
 */
export async function createNetwork() {
  /** @type {import("node:child_process").ChildProcess[]} */
  const holders = [];
  /** @returns {Promise<{ pid: number | undefined, enter: string[], ip(...commands: string[]): void }>} */
  async function namespace() {
    const holder = spawn("unshare", ["--net", "sh", "-c", "echo; exec cat"], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    holders.push(holder);
    await once(holder.stdout, "readable");
    if (!holder.stdout.read()) throw new Error("a network namespace could not be made");
    const within = `--net=/proc/${holder.pid}/ns/net`;
    return {
      pid: holder.pid,
      enter: ["nsenter", within],
      ip: (...commands) =>
        void execFileSync("nsenter", [within, "ip", "-batch", "-"], { input: commands.join("\n") }),
    };
  }
  const hub = await namespace();
  hub.ip("link add name hub0 type bridge", "link set hub0 up");

  return {
    async addHost() {
      const [port, address] = [`port${holders.length}`, `10.77.0.${holders.length}`];
      const { pid, enter, ip } = await namespace();
      hub.ip(
        `link add name ${port} type veth peer name eth0 netns ${pid}`,
        `link set ${port} master hub0 up`,
      );
      ip(`address add ${address}/24 dev eth0`, "link set eth0 up", "link set lo up");
      return {
        address,
        enter,
        cutOff: () => hub.ip(`link set ${port} nomaster`),
        reconnect: () => hub.ip(`link set ${port} master hub0`),
      };
    },
    close() {
      for (const holder of holders) holder.kill();
    },
  };
}
