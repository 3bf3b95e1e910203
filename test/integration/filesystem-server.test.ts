import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../support/confined.js";
import { connectGateway } from "../support/mcp.js";
import { PEERS } from "../support/peers.js";
import { createWardedWorld } from "../support/warded.js";

test.each([true, false])(
  "the official client drives server-filesystem through the gateway; confined: %s",
  async (confined) => {
    const world = createWardedWorld();
    const token = `ghp_${"a1B2".repeat(9)}`;
    const at = (name: string) => join(world.root, "notes", name);
    for (const [name, text] of [
      ["todo.txt", `water the plants ${token}`],
      ["prod.env", "hidden"],
    ])
      world.write(at(name), text);
    world.setPolicy({
      servers: {
        files: {
          command: [join(PEERS, "node/node_modules/.bin/mcp-server-filesystem"), at("")],
          write: [at("")],
        },
      },
      tools: {
        allow: ["files__read_text_file"],
        ask: ["files__write_file"],
        deny: ["files__move_file"],
        rules:
          '@id("no-env") forbid (principal, action == Action::"files__read_text_file", resource) when { context.paths.path like "*.env" };',
      },
      approvals: { timeout: "4s" },
    });
    const gateway = await connectGateway(world, { confined });
    expect(await gateway.names(), gateway.stderr()).toHaveLength(13);

    expect(await gateway.call("files__read_text_file", { path: at("todo.txt") })).toBe(
      `water the plants ${token}`,
    );
    expect(await gateway.call("files__read_text_file", { path: at("prod.env") })).toContain(
      "rule: tools.rules: no-env",
    );
    expect(await gateway.call("files__read_text_file", {})).toContain("must have required property 'path'");
    expect(
      await gateway.call("files__move_file", { source: at("todo.txt"), destination: at("b") }),
    ).toContain("tools.deny");
    const approved = gateway.call("files__write_file", { path: at("approved.txt"), content: "yes" });
    await world.waiting();
    expect(existsSync(at("approved.txt"))).toBe(false);
    await world.operate("approve");
    expect(await approved).toContain("Successfully wrote");
    expect(await gateway.call("files__write_file", { path: at("late.txt"), content: "no" })).toContain(
      "no operator answered in time",
    );
    await gateway.client.close();
    await eventually(async () => expect((await world.status()).runs).toEqual([]));

    expect([
      readFileSync(at("approved.txt"), "utf8"),
      existsSync(at("late.txt")),
      world.stored(token),
    ]).toEqual(["yes", false, []]);
    const calls = (await world.entries()).filter(({ call }) => call);
    expect(calls.map(({ kind }) => kind).join(" ")).toBe(
      "intent outcome refusal refusal refusal held intent outcome held refusal",
    );
    expect(
      (await world.lorica(["policy", "check", "--policy", world.policy, "--call", calls[2].call])).stdout,
    ).toContain("no-env");
    await world.operate("verify");
  },
);
