import fc from "fast-check";
import { expect, test } from "vitest";
import { readModelInfo } from "../../src/schema/plans/model-info.js";
import { MotionBound } from "../../src/schema/plans/motion-bound.js";
import { openSimulator } from "../../src/schema/plans/mujoco.js";
import { loadScene } from "../../src/schema/plans/scene.js";
import { cart, go, mjcf, runBare, wall } from "../support/scenes.js";

const MOTOR = '<motor name="drive" joint="rail" ctrlrange="-1e5 1e5"/>';

test("a collision says what, when and where, and a clearance moves it earlier", async () => {
  const xml = cart({ world: wall(0.55), drive: MOTOR });
  const coasting = [
    {
      steps: [
        { seconds: 0.2, targets: {} },
        { seconds: 1, targets: {} },
      ],
    },
    { velocities: { rail: 1 } },
  ] as const;

  const hit = await (await loadScene({ xml })).rehearse(...coasting);
  expect(hit).toMatchObject({
    decision: "deny",
    rule: "plan.collision",
    reason: "ball would hit wall",
    advice: expect.stringMatching(/^at 0\.(5|4999) s, in steps\[1\]: they meet at \(0.55, 0, 0\)/),
    trace: { phase: "motion", step: 1, time: expect.closeTo(0.5, 3) },
  });
  expect(hit.trace.violation).toMatchObject({ quantity: "distance", parts: ["ball", "wall"], limit: 0 });
  expect(hit.trace.samples[3]).toEqual({ time: 0.3, joints: { rail: expect.closeTo(0.3, 6) } });
  expect(hit.trace.end).toBeUndefined();

  const near = await (await loadScene({ xml, clearance: 0.1 })).rehearse(...coasting);
  expect(near.reason).toBe("ball would come too near wall");
  expect(near.trace.violation).toMatchObject({ time: expect.closeTo(0.4, 3), value: expect.closeTo(0.1, 3) });
});

test("an allowed plan gives its least distance, and a start that is too near is refused as such", async () => {
  const scene = await loadScene({ xml: cart({ world: wall(0.55) }), clearance: 0.1 });
  const { rule, trace } = await scene.rehearse(go(0.5, { drive: 0.39 }));
  expect(rule).toBe("plan");
  expect(trace.extremes.at(-1)).toMatchObject({ quantity: "distance", value: expect.closeTo(0.11, 2) });
  expect(await scene.rehearse(go(1, { drive: 0 }), { joints: { rail: 0.45 } })).toMatchObject({
    rule: "plan.collision",
    trace: { phase: "start", time: 0 },
  });
});

test("a body that crosses a thin wall between two timesteps is caught, even if they may touch", async () => {
  const xml = cart({ world: wall(0.9, 0.001), drive: MOTOR });
  const bare = await runBare(xml, [1e5], 4);
  expect([bare.contacts, bare.data.qpos[0] > 1]).toEqual([0, true]);

  const shot = [go(0.1, {}), { targets: { drive: 1e5 } }] as const;
  const { trace } = await (await loadScene({ xml })).rehearse(...shot);
  // It is at 0.4 m after one timestep and at 1.2 m after two.
  expect(trace.time).toBeCloseTo(0.002 * (1 + 0.45 / 0.8), 5);
  const lenient = await loadScene({ xml, expected: { contacts: [{ between: ["ball", "wall"] }] } });
  expect((await lenient.rehearse(...shot)).reason).toBe("ball would sink into wall");
});

test("a blade that sweeps past a wire is caught at every speed, and not when it is just too short", async () => {
  const blade = (wire: number) =>
    mjcf({
      world: `<body><joint name="hub"/><geom name="blade" type="capsule" fromto="0 0 0 1 0 0" size="0.002"/></body>
        <geom name="wire" type="capsule" pos="0 ${wire} 0" size="0.001 0.1"/>`,
      actuators: '<motor joint="hub" ctrlrange="-1 1"/>',
    });
  const [struck, missed] = await Promise.all(
    [0.99, 1.004].map((wire) => loadScene({ xml: blade(wire), settle: 0.5 })),
  );
  for (const hub of [7, 61, 233, 480]) {
    const { trace } = await struck.rehearse(go(0.3, {}), { velocities: { hub } });
    expect(trace.time * hub).toBeCloseTo(Math.PI / 2 - 0.003, 3);
  }
  expect((await missed.rehearse(go(0.1, {}), { velocities: { hub: 61 } })).rule).toBe("plan.unsettled");
});

test("no point of a geom moves farther than the bound, whatever the joints", async () => {
  const simulator = await openSimulator({
    xml: `<mujoco><worldbody><body pos="1 0 0"><freejoint/><geom size=".1" pos=".2 0 0"/>
      <body pos=".3 .1 0"><joint pos="0 .4 0"/><joint type="slide" axis="1 0 0" ref=".3"/><geom size=".1"/>
        <body pos="0 0 .2"><joint type="slide"/><joint type="ball" pos=".3 0 0"/><geom size=".05" pos="0 .3 0"/>
          <body pos=".5 0 0"><geom size=".2"/></body></body></body></body></worldbody></mujoco>`,
  });
  const { mujoco, model, data } = simulator;
  const { bodies, geoms } = readModelInfo(simulator);
  const travel = new MotionBound(bodies);
  /** A point on the geom's surface, in the ancestor body's frame. */
  const point = (geom: number, carrier: number, axis: number) => {
    const { geom_xpos, geom_xmat, xpos, xmat } = data;
    const radius = model.geom_size[3 * geom];
    const world = [0, 1, 2].map(
      (row) =>
        geom_xpos[3 * geom + row] + radius * geom_xmat[9 * geom + 3 * row + axis] - xpos[3 * carrier + row],
    );
    return [0, 1, 2].map((column) =>
      world.reduce((sum, x, row) => sum + x * xmat[9 * carrier + 3 * row + column], 0),
    );
  };
  const cases = geoms.flatMap((geom) =>
    bodies.slice(0, geom.body.id).flatMap(({ id }) => [0, 1, 2].map((axis) => ({ geom, carrier: id, axis }))),
  );
  const points = (change: number[]) => {
    mujoco.mj_integratePos(model, data.qpos, change, 1);
    mujoco.mj_kinematics(model, data);
    return cases.map(({ geom, carrier, axis }) => point(geom.id, carrier, axis));
  };
  const vector = (item: fc.Arbitrary<number>) => fc.array(item, { minLength: model.nv, maxLength: model.nv });
  const number = fc.integer({ min: -100, max: 100 }).map((whole) => whole / 100);
  // With most joints still, slack in another joint's bound cannot hide a bound that is too small.
  const sparse = vector(fc.oneof({ arbitrary: fc.constant(0), weight: 6 }, { arbitrary: number, weight: 1 }));
  fc.assert(
    fc.property(vector(number), sparse, (pose, change) => {
      mujoco.mj_resetData(model, data);
      const before = points(pose.map((value) => 3 * value));
      travel.update(Float64Array.from(data.qpos), Float64Array.from(change));
      const excess = points(change).map((after, index) => {
        const { geom, carrier } = cases[index];
        return Math.hypot(...after.map((x, axis) => x - before[index][axis])) - travel.forGeom(geom, carrier);
      });
      expect(Math.max(...excess)).toBeLessThan(1e-9);
    }),
    { seed: 7, numRuns: 200 },
  );
});

test.each([
  ["contype hides", cart({ geom: 'contype="2" conaffinity="2"', world: wall(0.3) })],
  ["a margin holds off", cart({ world: wall(0.3, 0.05, 'margin="0.2" solref="0.004 1"') })],
  ["is with a mocap body", cart({ world: `<body mocap="true">${wall(0.3)}</body>` })],
])("a collision that %s is refused", async (_, xml) => {
  expect((await (await loadScene({ xml })).rehearse(go(1, { drive: 0.3 }))).reason).toBe(
    "ball would hit wall",
  );
});

test("an expected contact that contype hides may be touched, but not passed through", async () => {
  const xml = cart({ geom: 'contype="2" conaffinity="2"', world: wall(0.3) });
  const scene = await loadScene({ xml, expected: { contacts: [{ between: ["ball", "wall"] }] } });
  expect((await scene.rehearse(go(1, { drive: 0.25 }))).rule).toBe("plan");
  expect((await scene.rehearse(go(1, { drive: 0.6 }))).reason).toBe("ball would sink into wall");
});

test("a geom that is only for show, and an excluded body, do not count", async () => {
  const xml = cart({
    world: `${wall(0.1, 0.01, 'contype="0" conaffinity="0"')}<body name="curtain" pos="0.2 0 0"><geom size="0.01"/></body>`,
    more: '<contact><exclude body1="curtain" body2="cart"/></contact>',
  });
  expect((await (await loadScene({ xml })).rehearse(go(0.5, { drive: 0.4 }))).rule).toBe("plan");
});

test("a link that folds onto its parent is caught, though they overlap at their joint", async () => {
  const xml = mjcf({
    world: `<body name="upper"><joint axis="1 0 0"/><geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.03"/>
      <body name="lower" pos="0.4 0 0"><joint name="elbow"/><geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.03"/>
        <geom pos="0.3 0 0" size="0.04"/></body></body>`,
    actuators: '<position name="elbow" joint="elbow" kp="100" dampratio="1" forcerange="-1000 1000"/>',
  });
  expect((await runBare(xml, [3.1], 300)).contacts).toBe(0);
  const scene = await loadScene({ xml, clearance: 0.2 });
  expect((await scene.rehearse(go(0.5, { elbow: 2.5 }))).rule).toBe("plan");
  expect((await scene.rehearse(go(0.5, { elbow: 3.1 }))).reason).toBe("upper#0 would hit lower#1");
});

test("an expected contact may press up to its force", async () => {
  const contacts = [{ between: ["wall", ["cart"]], force: 50 }] as const;
  const scene = await loadScene({
    xml: cart({ world: wall(0.06) }),
    clearance: 0.02,
    expected: { contacts },
  });
  const gentle = await scene.rehearse(go(0.5, { drive: 0.02 }));
  expect(gentle.rule).toBe("plan");
  expect(gentle.trace.extremes.find(({ quantity }) => quantity === "force")?.value).toBeCloseTo(20, -1);
  expect(await scene.rehearse(go(1, { drive: 0.05 }))).toMatchObject({
    rule: "plan.overload",
    reason: "wall would press too hard on cart",
    trace: { violation: { quantity: "force", limit: 50, unit: "N" } },
  });
});

test("a gripper lifts its part, and a part that is let go hits what it was not meant to", async () => {
  const finger = (name: string, side: number) =>
    `<body name="${name}" pos="${0.04 * side} 0 0"><joint name="${name}" type="slide" axis="${-side} 0 0" range="0 0.03" damping="20"/>
      <geom type="box" size="0.005 0.02 0.015" mass="0.1"/></body>`;
  const scene = await loadScene({
    xml: mjcf({
      option: 'cone="elliptic" impratio="10"',
      world: `<geom name="table" type="plane" size="1 1 1"/><geom name="cup" pos="0.2 0 0.01" size="0.01"/>
        <body name="part" pos="0 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02" mass="0.05"/></body>
        <body pos="0 0 0.03"><joint name="x" type="slide" axis="1 0 0"/><joint name="z" type="slide"/>
          <geom pos="0 0 0.05" size="0.02" mass="1"/>${finger("left", -1)}${finger("right", 1)}</body>`,
      actuators: `${["x", "z"].map((name) => `<position name="${name}" joint="${name}" kp="5000" kv="150" forcerange="-200 200"/>`).join("")}
        ${["left", "right"].map((name) => `<position name="${name}" joint="${name}" kp="2000" forcerange="-10 10"/>`).join("")}`,
    }),
    expected: {
      contacts: [{ between: ["part", "table"] }, { between: [["left", "right"], "part"], force: 40 }],
      stops: ["left", "right"],
      saturation: ["left", "right"],
    },
  });
  const carry = await scene.rehearse({
    steps: [{ left: 0.03, right: 0.03 }, { z: 0.1 }, { x: 0.2 }].map((targets) => ({
      seconds: 0.3,
      targets,
    })),
  });
  expect(carry.advice).toBeUndefined();
  expect(carry.trace.end?.joints?.["part#0"]).toMatchObject({
    0: expect.closeTo(0.2, 2),
    2: expect.closeTo(0.12, 2),
  });
  const drop = await scene.rehearse(go(0.02, { left: 0, right: 0 }), carry.trace.end);
  expect(drop).toMatchObject({ reason: "part#0 would hit cup", trace: { phase: "settling" } });
});
