import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { MainModule } from "@mujoco/mujoco";
import { expect, test, vi } from "vitest";
import { loadScene } from "../../src/schema/plans/scene.js";
import { createConfinedWorld } from "../support/confined.js";
import { cart, go, wall } from "../support/scenes.js";
import { createWorld, PROJECT } from "../support/world.js";

// The real MuJoCo. This only lets the test see the instance that a scene makes.
const instances = vi.hoisted((): MainModule[] => []);
vi.mock("@mujoco/mujoco", async (original) => {
  const real = await original<typeof import("@mujoco/mujoco")>();
  return {
    async default(options: unknown) {
      instances.push(await real.default(options));
      return instances.at(-1);
    },
  };
});

test("rehearsals leave nothing on the WASM heap", async () => {
  const scene = await loadScene({
    xml: cart({ world: `${wall(0.06)}<geom pos="-0.2 0 0" size="0.1"/>` }),
    expected: { contacts: [{ between: ["ball", "wall"] }] },
  });
  const [mujoco] = instances;
  const round = async () => {
    const verdicts = await Promise.all([0.02, -0.1, 1e6].map((drive) => scene.rehearse(go(0.1, { drive }))));
    expect(verdicts.map(({ rule }) => rule)).toEqual(["plan", "plan.collision", "plan.overload"]);
  };
  /** A block too large for any free gap is allocated at the top of the used heap. */
  const top = () => {
    const block = new mujoco.DoubleBuffer(1 << 21);
    const address = block.GetPointer();
    block.delete();
    return address;
  };
  await round();
  // Fill the holes, where a leak could hide.
  for (const before = top(); top() === before; )
    for (let count = 0; count < 64; count++) new mujoco.DoubleBuffer(1);
  await round();
  const before = top();
  for (let count = 0; count < 2; count++) await round();
  expect(top()).toBe(before);
});

test("a scene that is let go of is collected, with all of its MuJoCo", async () => {
  const script = `
    import { setTimeout as sleep } from "node:timers/promises";
    import { loadScene } from ${JSON.stringify(join(PROJECT, "dist/schema/plans/scene.js"))};
    let memory;
    WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
      construct(Real, args) {
        const instance = new Real(...args);
        if (instance.exports.memory) memory = new WeakRef(instance.exports.memory);
        return instance;
      },
    });
    const survives = async (collections) => {
      for (let count = 0; count < collections && memory.deref(); count++) await sleep(50).then(gc);
      return memory.deref() !== undefined;
    };
    await loadScene({ xml: ${JSON.stringify(cart())} }); // The first is never freed.
    globalThis.scene = await loadScene({ xml: ${JSON.stringify(cart())} });
    console.log((await scene.rehearse(${JSON.stringify(go(0.1, {}))})).rule, await survives(3));
    scene = undefined;
    // V8 holds on to what it is still optimising in the background.
    console.log(await survives(200));`;
  const result = await createWorld().exec(process.execPath, [
    "--expose-gc",
    "--input-type=module",
    "-e",
    script,
  ]);
  expect(result).toEqual({ code: 0, stdout: "plan true\nfalse\n", stderr: "" });
});

test("without MuJoCo the module loads, and the error gives the install command", async () => {
  const { workspace, exec, write } = createWorld();
  for (const path of ["dist/schema/plans", "dist/base"])
    cpSync(join(PROJECT, path), join(workspace, path), { recursive: true });
  mkdirSync(join(workspace, "node_modules"));
  symlinkSync(join(PROJECT, "node_modules/zod"), join(workspace, "node_modules/zod"));
  write("package.json", '{ "type": "module" }');
  write(
    "main.js",
    `import { loadScene } from "./dist/schema/plans/scene.js";
    await loadScene({ xml: "<mujoco/>" }).catch(({ code, hint }) => console.log(code, hint));`,
  );
  expect((await exec(process.execPath, ["main.js"])).stdout).toBe(
    "MUJOCO_ABSENT install it with: npm install @mujoco/mujoco@^4.1.0\n",
  );
});

test("the example's arm moves only for the plan that passes, and the record holds all three", async () => {
  const world = createConfinedWorld();
  const policy = join(PROJECT, "examples/robot-arm.yaml");
  await world.lorica(["policy", "trust", policy]);
  const { code, stdout, stderr } = await world.run(["node", join(PROJECT, "examples/robot-arm.mjs")], {
    flags: ["--policy", policy, "--allow-read", PROJECT],
  });
  expect(code, stderr).toBe(0);
  expect(stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^refused: forearm would come too near pillar; at 0\.7\d* s, in steps\[0\]/),
    "  the waist is at 0.00 rad",
    expect.stringMatching(/^refused: the actuator elbow would be overloaded/),
    "  the waist is at 0.00 rad",
    "moved",
    "  the waist is at 1.60 rad",
  ]);
  const [log, records, verified] = await Promise.all([
    world.lorica(["log"]),
    world.records(),
    world.lorica(["verify"]),
  ]);
  expect(log.stdout).toMatch(
    /REFUSED .* move .*\n.*too near pillar\n.*Cedar rule rehearsal.*\n.*REFUSED .* move .*\n.*overloaded\n.*proposed .* move /,
  );
  const moves = records
    .map(({ context }) => context.environment.lorica)
    .filter(({ tool }) => tool === "move");
  expect(moves.map(({ kind }) => kind)).toEqual(["refusal", "refusal", "intent", "outcome"]);
  expect(verified.code).toBe(0);
});

test("nor does it move for a refused plan under a constitution that would let it", async () => {
  const world = createConfinedWorld();
  const policy = world.write(join(world.root, "lax.yaml"), "tools: { allow: [move] }");
  await world.lorica(["policy", "trust", policy]);
  const { stdout } = await world.run(["node", join(PROJECT, "examples/robot-arm.mjs")], {
    flags: ["--policy", policy, "--allow-read", PROJECT],
  });
  expect(stdout.match(/^(?:not )?moved/gm)).toEqual(["not moved", "not moved", "moved"]);
});
