import { expect, test } from "vitest";
import { loadScene } from "../../src/schema/plans/scene.js";
import { cart, go, mjcf, runBare, wall } from "../support/scenes.js";

const servo = (attributes: string) => `<position name="drive" kp="2000" kv="90" ${attributes}/>`;
const cable = (attributes: string) =>
  `<tendon><fixed name="cable" ${attributes}><joint joint="rail" coef="1"/></fixed></tendon>`;

test.each([
  ["actuator", "drive", cart({ drive: servo('joint="rail" forcerange="-20 20"') })],
  ["joint", "rail", cart({ joint: 'actuatorfrcrange="-20 20"', drive: servo('joint="rail"') })],
  [
    "tendon",
    "cable",
    cart({
      drive: servo('tendon="cable"'),
      more: cable('actuatorfrclimited="true" actuatorfrcrange="-20 20"'),
    }),
  ],
])("an overload does not hide behind the clamp on the %s", async (of, name, xml) => {
  expect((await runBare(xml, [1], 1)).data.qfrc_actuator[0]).toBeCloseTo(20, 9);
  const scene = await loadScene({ xml });
  expect((await scene.rehearse(go(1, { drive: 0.3 }))).rule).toBe("plan");
  expect(await scene.rehearse(go(0.002, { drive: -1 }))).toMatchObject({
    rule: "plan.overload",
    reason: `the ${of} ${name} would be overloaded`,
    trace: { step: 0, violation: { quantity: "load", of, parts: [name], value: -2000, limit: -20 } },
  });
});

test.each(["RK4", "discrete"])("the first force of a timestep counts under %s", async (integrator) => {
  const xml = cart({ drive: servo('joint="rail" forcerange="-1990 1990"') }).replace(
    "implicitfast",
    integrator,
  );
  const { trace } = await (await loadScene({ xml })).rehearse(go(0.002, { drive: 1 }));
  expect(trace.violation).toMatchObject({ time: 0, value: 2000 });
});

test("loads and speeds tighten the scene's limits, and a saturating actuator keeps its clamp", async () => {
  const xml = cart({ drive: servo('joint="rail" forcerange="-20 20"') });
  const strict = await loadScene({ xml, loads: { drive: 10 }, speeds: { rail: 0.2 } });
  expect((await strict.rehearse(go(0.1, { drive: 0.1 }))).trace.violation).toMatchObject({
    limit: 10,
    unit: "N",
  });
  expect(await strict.rehearse(go(1, { drive: -0.25 }))).toMatchObject({
    rule: "plan.speed",
    trace: { violation: { limit: 0.2, unit: "m/s" } },
  });
  const lenient = await loadScene({ xml, loads: { drive: 30 }, expected: { saturation: ["drive"] } });
  const { rule, trace } = await lenient.rehearse(go(0.002, { drive: 0.1 }));
  expect([rule, Math.abs(trace.extremes[0].value)]).toEqual(["plan", 20]);
});

test("a joint's limit is refused though MuJoCo would hold it back, unless it is a stop", async () => {
  const xml = cart({ joint: 'range="0 0.2" margin="0.05" solreflimit="0.004 1"' });
  expect((await runBare(xml, [0.21], 500)).data.qpos[0]).toBeLessThan(0.2);
  const scene = await loadScene({ xml });
  expect(await scene.rehearse(go(0.5, { drive: 0.21 }))).toMatchObject({
    rule: "plan.limit",
    reason: "the joint rail would pass its limit",
    trace: { violation: { quantity: "position", limit: 0.2, unit: "m" } },
  });
  expect((await scene.rehearse(go(0.1, {}))).rule, "it stands exactly at its limit").toBe("plan");
  expect((await scene.rehearse(go(0.1, {}), { joints: { rail: -0.01 } })).trace.phase).toBe("start");
  const stopped = await loadScene({ xml, expected: { stops: ["rail"] } });
  expect((await stopped.rehearse(go(0.5, { drive: 0.3 }))).trace.end?.joints?.rail).toBeLessThan(0.2);
});

test("a tendon and a ball joint have limits too", async () => {
  const tendon = await loadScene({ xml: cart({ more: cable('range="-0.1 0.1"') }) });
  expect((await tendon.rehearse(go(0.3, { drive: 0.09 }))).rule).toBe("plan");
  expect((await tendon.rehearse(go(0.3, { drive: -0.11 }))).reason).toBe(
    "the tendon cable would pass its limit",
  );

  const ball = await loadScene({
    xml: mjcf({
      world: '<body><joint name="hip" type="ball" range="0 0.5"/><geom size="0.1"/></body>',
      actuators: ["1 0 0", "0 1 0"]
        .map(
          (gear, index) =>
            `<position name="a${index}" joint="hip" gear="${gear}" kp="20" kv="1.2" forcerange="-9 9"/>`,
        )
        .join(""),
    }),
  });
  expect((await ball.rehearse(go(0.3, { a0: 0.4 }))).rule).toBe("plan");
  const both = await ball.rehearse(go(0.3, { a0: 0.4, a1: 0.4 }));
  expect(both.trace.violation).toMatchObject({ parts: ["hip"], value: expect.closeTo(0.5, 2), limit: 0.5 });
});

test("an unstable step is refused, where MuJoCo would reset itself, and the scene is none the worse", async () => {
  const xml = cart({ drive: '<position name="drive" joint="rail" kp="1e12"/>' });
  const bare = await runBare(xml, [1], 10);
  expect([bare.data.qpos[0], bare.data.ctrl[0]]).toEqual([0, 0]);
  const scene = await loadScene({ xml, loads: { drive: Number.POSITIVE_INFINITY } });
  expect(await scene.rehearse(go(0.002, { drive: 1 }))).toMatchObject({
    rule: "plan.unstable",
    advice: expect.stringContaining("QACC"),
  });
  expect((await scene.rehearse(go(0.1, {}))).rule).toBe("plan");
});

test("a turn too fast to follow is refused", async () => {
  const xml = cart().replace('type="slide"', 'type="hinge"');
  const scene = await loadScene({ xml: xml.replace('kp="2000" kv="90"', 'kp="0.001"') });
  expect(await scene.rehearse(go(1, {}), { velocities: { rail: 1000 * Math.PI } })).toMatchObject({
    rule: "plan.unstable",
    advice: expect.stringContaining("rail turns over 1 rad in one timestep"),
  });
});

test.each(["10K", "16K"])(
  "running out of memory for contacts, at %s, is refused each time",
  async (memory) => {
    const crates = [1, 2, 3, 4].map(
      (y) =>
        `<body name="crate${y}" pos="0 ${y} -0.89"><freejoint/><geom type="box" size=".1 .1 .1"/></body>`,
    );
    const xml = cart({
      world: `<geom name="floor" type="plane" pos="0 0 -1" size="9 9 1"/>${crates.join("")}`,
      option: "",
      more: `<size memory="${memory}"/>`,
    });
    const between = ["floor", ["crate1", "crate2", "crate3", "crate4"]] as const;
    const scene = await loadScene({ xml, expected: { contacts: [{ between }] } });
    const verdict = await scene.rehearse(go(1, {}));
    expect(verdict.rule).toBe("plan.unstable");
    expect(await scene.rehearse(go(1, {}))).toEqual(verdict);
  },
);

test("the motion goes on after the last step", async () => {
  const xml = cart({ world: wall(1), drive: '<motor name="drive" joint="rail" ctrlrange="-10 10"/>' });
  const scene = await loadScene({ xml, settle: 1 });
  const push = (drive: number) => ({
    steps: [drive, 0].map((force) => ({ seconds: 0.2, targets: { drive: force } })),
  });
  expect(await scene.rehearse(push(10))).toMatchObject({
    rule: "plan.collision",
    advice: expect.stringContaining("after the last step"),
    trace: { phase: "settling" },
  });
  expect(await scene.rehearse(push(-1))).toMatchObject({
    rule: "plan.unsettled",
    reason: "the joint rail would not come to rest",
    trace: { time: 1.4, violation: { quantity: "speed", value: expect.closeTo(0.2, 3) } },
  });
});

test.each([
  ["a crawl", '<velocity name="drive" joint="rail" kv="50" forcerange="-99 99"/>', 0.0005],
  [
    "an integrated crawl",
    '<intvelocity name="drive" joint="rail" kp="900" kv="60" actrange="-9 9" forcerange="-99 99"/>',
    0.0005,
  ],
  [
    "a force that is still building up",
    '<general name="drive" joint="rail" dyntype="filter" dynprm="1e6" ctrlrange="0 9"/>',
    9,
  ],
])("%s is not rest", async (_, drive, target) => {
  const scene = await loadScene({ xml: cart({ drive }), settle: 0.5 });
  expect((await scene.rehearse(go(0.1, { drive: target }))).reason).toBe(
    "the actuator drive would not come to rest",
  );
  expect((await scene.rehearse(go(0.1, { drive: 0 }), { joints: { rail: 1 } })).trace.end?.joints).toEqual({
    rail: 1,
  });
});
