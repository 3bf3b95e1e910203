<!-- A three-joint arm on the floor, with a pillar to its left. -->
<mujoco model="robot arm">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default>
    <joint damping="1" armature="0.05"/>
    <geom type="capsule"/>
    <position kp="600" dampratio="1" inheritrange="1"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 0.1"/>
    <geom name="pillar" type="cylinder" pos="0.3 0.3 0.25" size="0.04 0.25"/>
    <body name="base">
      <geom name="base" type="cylinder" pos="0 0 0.04" size="0.09 0.04"/>
      <body name="turret" pos="0 0 0.085">
        <joint name="waist" axis="0 0 1" range="-2.8 2.8"/>
        <geom name="turret" type="cylinder" pos="0 0 0.06" size="0.05 0.06"/>
        <body name="upper_arm" pos="0 0 0.12">
          <joint name="shoulder" axis="0 1 0" range="-1.6 1.6"/>
          <geom name="upper_arm" fromto="0 0 0 0 0 0.35" size="0.035" mass="2"/>
          <body name="forearm" pos="0 0 0.35">
            <joint name="elbow" axis="0 1 0" range="-2.4 2.4"/>
            <geom name="forearm" fromto="0 0 0 0 0 0.3" size="0.03" mass="1"/>
            <geom name="hand" type="sphere" pos="0 0 0.33" size="0.04" mass="0.5"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="waist" joint="waist" forcerange="-20 20"/>
    <position name="shoulder" joint="shoulder" forcerange="-40 40"/>
    <position name="elbow" joint="elbow" forcerange="-20 20"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0.7 1.2"/>
  </keyframe>
</mujoco>
