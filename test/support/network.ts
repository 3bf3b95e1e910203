import { execFileSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { expect } from "vitest";
import { eventually } from "./confined.js";
import { createWorld } from "./world.js";

/** Hosts in network namespaces of the test's own, on one bridge that leads nowhere else. It needs root. */
export async function createNetwork() {
  const world = createWorld();
  async function namespace() {
    const { pid } = world.start("unshare", ["--net", "cat"]);
    await eventually(() =>
      expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync("/proc/self/ns/net")),
    );
    const enter = ["nsenter", `--net=/proc/${pid}/ns/net`];
    const ip = (...commands: string[]) =>
      execFileSync("nsenter", [enter[1], "ip", "-batch", "-"], { input: commands.join("\n") });
    return { pid, enter, ip };
  }
  const hub = await namespace();
  hub.ip("link add name hub0 type bridge", "link set hub0 up");
  let hosts = 0;

  return async function addHost() {
    const [port, address] = [`port${++hosts}`, `10.77.0.${hosts}`];
    const { pid, enter, ip } = await namespace();
    hub.ip(`link add name ${port} type veth peer name eth0 netns ${pid}`, `link set ${port} master hub0 up`);
    ip(`address add ${address}/24 dev eth0`, "link set eth0 up", "link set lo up");
    return {
      address,
      enter,
      /** Packets vanish, and neither end is told. */
      cutOff: () => hub.ip(`link set ${port} nomaster`),
      reconnect: () => hub.ip(`link set ${port} master hub0`),
    };
  };
}
