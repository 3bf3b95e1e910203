import type { MainModule } from "@mujoco/mujoco";
import { openSimulator } from "../../src/schema/plans/mujoco.js";

interface Sections {
  option?: string;
  world: string;
  actuators: string;
  more?: string;
}

/** Without gravity, unless `option` gives some. */
export function mjcf({ option = 'gravity="0 0 0"', world, actuators, more = "" }: Sections) {
  return `<mujoco><compiler angle="radian"/><option integrator="implicitfast" ${option}/>
    <worldbody>${world}</worldbody><actuator>${actuators}</actuator>${more}</mujoco>`;
}

/** A ball of 1 kg and radius 0.05 m on a rail along x, with a servo called `drive`. */
export function cart({
  joint = "",
  geom = "",
  drive = '<position name="drive" joint="rail" kp="2000" kv="90" forcerange="-1e5 1e5"/>',
  world = "",
  ...sections
}: Partial<Sections> & { joint?: string; geom?: string; drive?: string } = {}) {
  return mjcf({
    ...sections,
    world: `<body name="cart"><joint name="rail" type="slide" axis="1 0 0" ${joint}/>
      <geom name="ball" size="0.05" mass="1" ${geom}/></body>${world}`,
    actuators: drive,
  });
}

/** Its near face is at `x`. */
export function wall(x: number, halfThickness = 0.05, attributes = "") {
  return `<geom name="wall" type="box" pos="${x + halfThickness} 0 0" size="${halfThickness} 1 1" ${attributes}/>`;
}

export function go(seconds: number, targets: Record<string, number>) {
  return { steps: [{ seconds, targets }] };
}

/** MuJoCo with nothing of ours, to show what it does by itself. Calls `watch` after each step. */
export async function runBare(
  xml: string,
  controls: number[],
  steps: number,
  watch: (data: InstanceType<MainModule["MjData"]>) => void = () => {},
) {
  const { mujoco, model, data } = await openSimulator({ xml });
  data.ctrl.set(controls);
  let contacts = 0;
  for (let step = 0; step < steps; step++) {
    mujoco.mj_step(model, data);
    contacts += data.ncon;
    watch(data);
  }
  return { data, contacts };
}
