<!-- QuadraTot, with the sizes of Glette et al. (2012). The masses are estimates that sum to the
     real 1.88 kg. A joint's damping is its AX-12's back EMF: 1.5 N m at rest, none at 6.2 rad/s. -->
<mujoco model="quadratot">
  <option cone="elliptic" impratio="10"/>  <!-- so that a foot does not creep -->
  <default>
    <joint axis="0 -1 0" damping="0.242" armature="0.003"/>
    <geom type="capsule" contype="1" conaffinity="0" rgba="0.9 0.88 0.8 1"/>
  </default>
  <worldbody>
    <body name="computer_half" pos="0 0 0.1">
      <freejoint/>
      <geom type="box" size="0.018 0.058 0.054" pos="-0.018 0 -0.038" mass="0.67"/>
      <body name="upper2" pos="-0.064 0.07 -0.055" euler="0 0 135">
        <joint name="inner2" range="-110 80"/>
        <inertial mass="0.095" pos="0.028 0 0" diaginertia="2.5e-5 1.05e-4 1.15e-4"/>
        <geom size="0.016" fromto="0 0 0 0.104 0 0"/>
        <body name="lower2" pos="0.104 0 0">
          <joint name="outer2" range="-145 88"/>
          <inertial mass="0.095" pos="0.036 0 -0.003" diaginertia="2e-5 1.85e-4 1.85e-4"/>
          <geom size="0.009" fromto="0 0 0 0.134 0 -0.015"/>
        </body>
      </body>
      <body name="upper3" pos="-0.064 -0.07 -0.055" euler="0 0 -135">
        <joint name="inner3" range="-110 80"/>
        <inertial mass="0.095" pos="0.028 0 0" diaginertia="2.5e-5 1.05e-4 1.15e-4"/>
        <geom size="0.016" fromto="0 0 0 0.104 0 0"/>
        <body name="lower3" pos="0.104 0 0">
          <joint name="outer3" range="-145 88"/>
          <inertial mass="0.095" pos="0.036 0 -0.003" diaginertia="2e-5 1.85e-4 1.85e-4"/>
          <geom size="0.009" fromto="0 0 0 0.134 0 -0.015"/>
        </body>
      </body>
      <body name="battery_half">
        <joint name="centre" axis="1 0 0" range="-40 40"/>
        <geom type="box" size="0.018 0.058 0.054" pos="0.018 0 -0.038" mass="0.45" rgba="0.8 0.45 0.2 1"/>
        <body name="upper0" pos="0.064 -0.07 -0.055" euler="0 0 -45">
          <joint name="inner0" range="-110 80"/>
          <inertial mass="0.095" pos="0.028 0 0" diaginertia="2.5e-5 1.05e-4 1.15e-4"/>
          <geom size="0.016" fromto="0 0 0 0.104 0 0"/>
          <body name="lower0" pos="0.104 0 0">
            <joint name="outer0" range="-145 88"/>
            <inertial mass="0.095" pos="0.036 0 -0.003" diaginertia="2e-5 1.85e-4 1.85e-4"/>
            <geom size="0.009" fromto="0 0 0 0.134 0 -0.015"/>
          </body>
        </body>
        <body name="upper1" pos="0.064 0.07 -0.055" euler="0 0 45">
          <joint name="inner1" range="-110 80"/>
          <inertial mass="0.095" pos="0.028 0 0" diaginertia="2.5e-5 1.05e-4 1.15e-4"/>
          <geom size="0.016" fromto="0 0 0 0.104 0 0"/>
          <body name="lower1" pos="0.104 0 0">
            <joint name="outer1" range="-145 88"/>
            <inertial mass="0.095" pos="0.036 0 -0.003" diaginertia="2e-5 1.85e-4 1.85e-4"/>
            <geom size="0.009" fromto="0 0 0 0.134 0 -0.015"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
