// A robot arm whose `move` tool is simulated in MuJoCo before it is proposed to the gate. Run from the repository root:
//   lorica policy trust examples/robot-arm.yaml
//   lorica run --policy examples/robot-arm.yaml -- node examples/robot-arm.mjs
//   lorica log
import { connectWarden } from "lorica/client";
import { loadScene } from "lorica/schema";

const scene = await loadScene({ file: new URL("robot-arm.xml", import.meta.url), clearance: 0.02 });
const warden = await connectWarden();

/** Stands in for a driver, which would send the plan to the motors and read their state back. */
const arm = {
  /** @type {import("lorica/schema").SceneState | undefined} */
  state: { keyframe: "home" },
};

/** @param {import("lorica/schema").Plan} plan @returns {Promise<string>} What the agent is told. */
async function move(plan) {
  const { trace, ...rehearsal } = await scene.rehearse(plan, arm.state);
  const call = await warden.propose({
    tool: "move",
    arguments: { plan, rehearsal },
    reason: rehearsal.reason,
  });
  if (!call.allowed)
    return rehearsal.advice ? `refused: ${rehearsal.reason}; ${rehearsal.advice}` : call.message;
  if (!trace.end) {
    // A more permissive constitution may allow a plan that failed its rehearsal. It must still not reach the motors.
    await call.report({ ok: false, result: rehearsal.reason });
    return `not moved: ${rehearsal.reason}`;
  }
  arm.state = trace.end;
  await call.report({ ok: true, result: arm.state?.joints });
  return "moved";
}

// A scripted agent wants the arm on the pillar's far side. The first plan hits the pillar, the second is too fast,
// and the third passes.
const lift = { shoulder: 0, elbow: 0.5 };
const plans = [
  [{ seconds: 2, targets: { waist: 1.6 } }],
  [{ seconds: 0.1, targets: lift }],
  [
    { seconds: 2, targets: lift },
    { seconds: 2, targets: { waist: 1.6 } },
    { seconds: 2, targets: { shoulder: 0.7, elbow: 1.2 } },
  ],
];
for (const steps of plans) {
  console.log(await move({ steps }));
  console.log(`  the waist is at ${Number(arm.state?.joints?.waist ?? 0).toFixed(2)} rad`);
}
warden.close();
