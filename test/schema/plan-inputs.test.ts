import { pathToFileURL } from "node:url";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { loadScene } from "../../src/schema/plans/scene.js";
import type { SceneOptions, SceneState } from "../../src/schema/plans/types.js";
import { cart, go, wall } from "../support/scenes.js";
import { createWorld } from "../support/world.js";

const scene = await loadScene({
  xml: cart({
    drive:
      '<position name="drive" joint="rail" kp="2000" kv="90" timeconst="0.01" ctrlrange="-1 1" forcerange="-1e4 1e4"/>',
    world: '<body name="toy" pos="0 1 0"><freejoint/><geom size="0.1"/></body>',
    more: `<keyframe><key name="out" qpos="0.5 0 1 0 1 0 0 0" time="9"/>
      <key name="leaving" qpos="0.5 0 1 0 1 0 0 0" ctrl="0.6"/></keyframe>`,
  }),
});
const STAY = { seconds: 0.1, targets: {} };

test.each<[string, unknown, string]>([
  ["nothing", undefined, "invalid"],
  ["text", "left a bit", "invalid"],
  ["no steps", { steps: [] }, "invalid"],
  ["a hole", { steps: Array(2) }, "invalid"],
  ["a field of its own", { steps: [{ ...STAY, speed: "secret" }] }, "invalid"],
  ["a Map of targets", { steps: [{ seconds: 1, targets: new Map([["drive", 1]]) }] }, "invalid"],
  ["an unknown actuator", go(1, { ["secret".repeat(1e5)]: 0 }), "invalid"],
  ["__proto__", go(1, JSON.parse('{"__proto__": 1}')), "invalid"],
  ["a NaN target", go(1, { drive: Number.NaN }), "invalid"],
  ["a target in quotes", { steps: [{ seconds: 1, targets: { drive: "0.5" } }] }, "invalid"],
  ["NaN seconds", go(Number.NaN, {}), "invalid"],
  ["negative seconds", go(-1, {}), "invalid"],
  ["less than a timestep", go(0.0005, { drive: 1 }), "invalid"],
  ["a target that MuJoCo would clamp", go(1, { drive: 1.001 }), "limit"],
  ["endless seconds", go(Number.POSITIVE_INFINITY, {}), "size"],
  ["seconds that add up", { steps: Array(3).fill({ seconds: 41, targets: {} }) }, "size"],
  ["a billion steps", { steps: Array(1e9) }, "size"],
])("a plan with %s is refused before any simulation", async (_, plan, rule) => {
  const verdict = await scene.rehearse(plan);
  expect(verdict).toMatchObject({
    decision: "deny",
    rule: `plan.${rule}`,
    trace: { phase: "check", samples: [] },
  });
  expect(verdict.reason).not.toMatch(/secret|\d/);
  expect(verdict.advice?.length).toBeLessThan(200);
});

test("the plan's schema agrees with the check", async () => {
  const isValid = new Ajv({ strict: true }).compile(scene.planSchema);
  const plans = [
    go(0.3, { drive: 1 }),
    go(0.1, {}),
    go(1, { drive: 2 }),
    go(1, { other: 0 }),
    go(0, {}),
    go(121, {}),
    {},
  ];
  const verdicts = await Promise.all(plans.map((plan) => scene.rehearse(plan)));
  const expected = [true, true, false, false, false, false, false];
  expect(plans.map((plan) => isValid(plan))).toEqual(expected);
  expect(verdicts.map(({ trace }) => trace.phase !== "check")).toEqual(expected);
});

test("the same plan gets the same verdict, whatever ran before it or waits beside it", async () => {
  const plan = go(0.5, { drive: 0.7 });
  const first = await scene.rehearse(plan);
  const pending = [scene.rehearse(go(2, { drive: -1 }), { keyframe: "out" }), scene.rehearse(plan)];
  plan.steps[0].targets.drive = Number.NaN;
  expect((await Promise.all(pending))[1]).toEqual(first);
  expect(JSON.parse(JSON.stringify(first))).toEqual(first);
});

test.each<[SceneState, number]>([
  [{ joints: { rail: 0.3 } }, 0.3],
  [{ joints: { rail: 0.3 }, targets: { drive: 0.4 } }, 0.4],
  [{ keyframe: "out" }, 0.5],
  [{ keyframe: "leaving" }, 0.6],
  [{ keyframe: "leaving", joints: { rail: 0.1 } }, 0.1],
])("from %j a servo that is left alone ends at %d", async (start, end) => {
  const { trace } = await scene.rehearse({ steps: [STAY] }, start);
  expect(trace.end?.joints?.rail).toBeCloseTo(end, 3);
  expect(Math.min(...trace.samples.map(({ joints }) => Number(joints.rail)))).toBe(
    trace.samples[0].joints.rail,
  );
});

test.each<[object, string]>([
  [{ joint: {} }, 'Unrecognized key: "joint"'],
  [{ joints: { rail: Number.NaN } }, "start.joints.rail"],
  [{ joints: { rial: 0 } }, 'joints: unknown name "rial"'],
  [{ joints: { "toy#0": 0 } }, "needs 7"],
  [{ joints: { "toy#0": [0, 1, 0, 0, 0, 0, 0] } }, "quaternion"],
  [{ velocities: { rail: [0, 0] } }, "needs 1"],
  [{ targets: { drive: 2 } }, "from -1 to 1"],
  [{ keyframe: "home" }, 'unknown name "home"'],
])("the start %j is the caller's error", async (start, message) => {
  await expect(scene.rehearse({ steps: [STAY] }, start)).rejects.toMatchObject({
    code: "SCENE_STATE",
    message: expect.stringContaining(message),
  });
});

test.each<[string, object]>([
  ["either `file` or `xml`", { xml: undefined }],
  ['Unrecognized key: "clearence"', { clearence: 0.1 }],
  ["options.clearance", { clearance: Number.NaN }],
  ['loads: unknown name "rail"', { loads: { rail: 1 } }],
  ['expected.contacts: unknown name "flor"', { expected: { contacts: [{ between: ["ball", "flor"] }] } }],
  ["Element 'wheel', line 1", { xml: "<mujoco><wheel/></mujoco>" }],
  ["absent.xml", { xml: undefined, file: "absent.xml" }],
  ["no actuator", { xml: "<mujoco/>" }],
  ["its timestep", { xml: cart({ option: 'timestep="1e-9"' }) }],
  ["it disables", { xml: cart({ more: '<option><flag actuation="disable"/></option>' }) }],
  ["there is no force limit on: drive", { xml: cart({ drive: '<position name="drive" joint="rail"/>' }) }],
  ["a kind that cannot be checked", { xml: cart({ drive: '<pid joint="rail" kp="1"/>' }) }],
  [
    "a height field",
    {
      xml: cart({
        world: '<geom type="hfield" hfield="hill"/>',
        more: '<asset><hfield name="hill" nrow="2" ncol="2" size="1 1 1 1"/></asset>',
      }),
    },
  ],
  [
    "a flex",
    {
      xml: cart({
        world:
          '<flexcomp name="rope" type="grid" dim="1" count="3 1 1" spacing=".1 .1 .1"><edge equality="true"/></flexcomp>',
      }),
    },
  ],
  [
    "computes no force",
    {
      xml: cart({ world: wall(1, 1, 'contype="2" conaffinity="2"') }),
      expected: { contacts: [{ between: ["ball", "wall"], force: 1 }] },
    },
  ],
])("a scene is turned down: %s", async (message, options) => {
  await expect(loadScene({ xml: cart(), ...options } as SceneOptions)).rejects.toMatchObject({
    code: "SCENE_INVALID",
    message: expect.stringContaining(message),
  });
});

test("a file brings its includes and meshes, and so does text", async () => {
  const { write } = createWorld();
  const corners = ["0 0 0", "0 .1 0", "0 0 .1", ".1 0 0"].map((corner) => `v ${corner}`);
  write("shapes/wedge.obj", [...corners, "f 1 3 2", "f 1 2 4", "f 1 4 3", "f 2 3 4"].join("\n"));
  const parts = write(
    "Zelle 1/teile/größe.xml",
    '<mujoco><worldbody><geom name="楔" type="mesh" mesh="wedge" pos="0.3 -0.01 -0.01"/></worldbody></mujoco>',
  );
  const assets = (folder: string) => `<compiler meshdir="${folder}"/><asset><mesh file="wedge.obj"/></asset>`;
  const file = write(
    "Zelle 1/scene.xml",
    `\ufeff${cart({ more: `<include file="teile/größe.xml"/>${assets("../shapes")}` })}`,
  );
  const xml = cart({
    more: `<include file="${parts}"/>${assets(file.replace("Zelle 1/scene.xml", "shapes"))}`,
  });
  for (const source of [{ file }, { file: pathToFileURL(file) }, { xml }]) {
    const { reason, trace } = await (await loadScene(source)).rehearse(go(0.5, { drive: 0.5 }));
    expect([reason, trace.violation?.point?.[0]]).toEqual(["ball would hit 楔", expect.closeTo(0.3, 3)]);
  }
});
