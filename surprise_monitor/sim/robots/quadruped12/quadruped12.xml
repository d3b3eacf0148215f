<!-- The gait paper's simulated quadruped. Its motors turn at 2/s x their error, which is the
     servo's stiffness over this damping. -->
<mujoco model="quadruped12">
  <default>
    <joint axis="0 1 0" damping="30" armature="0.01"/>
    <geom type="capsule" size="0.02" contype="1" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
  </default>
  <worldbody>
    <body name="torso" pos="0 0 0.15">
      <freejoint/>
      <geom type="box" size="0.15 0.075 0.025" mass="10"/>
      <body name="FL_hip" pos="0.13 0.075 0">
        <joint name="FL_swing" range="-90 90"/>
        <geom fromto="0 -0.055 0 0 0.02 0" mass="0.005" contype="0"/>
        <body name="FL_upper" pos="0 0.02 0">
          <joint name="FL_spread" axis="1 0 0"/>
          <geom fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          <body name="FL_lower" pos="0 0 -0.075">
            <joint name="FL_knee"/>
            <geom name="FL_foot" fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          </body>
        </body>
      </body>
      <body name="BL_hip" pos="-0.13 0.075 0">
        <joint name="BL_swing" range="-90 90"/>
        <geom fromto="0 -0.055 0 0 0.02 0" mass="0.005" contype="0"/>
        <body name="BL_upper" pos="0 0.02 0">
          <joint name="BL_spread" axis="1 0 0"/>
          <geom fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          <body name="BL_lower" pos="0 0 -0.075">
            <joint name="BL_knee"/>
            <geom name="BL_foot" fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          </body>
        </body>
      </body>
      <body name="BR_hip" pos="-0.13 -0.075 0">
        <joint name="BR_swing" range="-90 90"/>
        <geom fromto="0 0.055 0 0 -0.02 0" mass="0.005" contype="0"/>
        <body name="BR_upper" pos="0 -0.02 0">
          <joint name="BR_spread" axis="-1 0 0"/>
          <geom fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          <body name="BR_lower" pos="0 0 -0.075">
            <joint name="BR_knee"/>
            <geom name="BR_foot" fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.13 -0.075 0">
        <joint name="FR_swing" range="-90 90"/>
        <geom fromto="0 0.055 0 0 -0.02 0" mass="0.005" contype="0"/>
        <body name="FR_upper" pos="0 -0.02 0">
          <joint name="FR_spread" axis="-1 0 0"/>
          <geom fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          <body name="FR_lower" pos="0 0 -0.075">
            <joint name="FR_knee"/>
            <geom name="FR_foot" fromto="0 0 0 0 0 -0.055" mass="0.5"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
