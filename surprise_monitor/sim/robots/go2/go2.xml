<!-- Unitree Go2 from its published masses, lengths and limits. Links are primitives, and inertias
     are those about each link's own axes. Motors and the floor are added from robot.yaml. -->
<mujoco model="go2">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.1" frictionloss="0"/>
    <geom contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="hip"><joint axis="1 0 0" range="-1.047 1.047"/><geom type="cylinder" size="0.046 0.02" zaxis="0 1 0"/></default>
    <default class="thigh"><geom type="capsule" size="0.017" fromto="0 0 0 0 0 -0.213"/></default>
    <default class="calf"><joint range="-2.723 -0.838"/><geom type="capsule" size="0.011" fromto="0 0 0 0 0 -0.2"/></default>
    <default class="knee"><geom size="0.018" contype="1"/></default>
    <default class="foot"><geom size="0.022" pos="0 0 -0.213" contype="1" rgba="0.1 0.1 0.1 1"/></default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.33">
      <freejoint/>
      <inertial mass="6.921" pos="0.0211 0 -0.0054" diaginertia="0.0245 0.0981 0.107"/>
      <geom type="box" size="0.188 0.047 0.057" contype="1"/>
      <geom type="ellipsoid" size="0.09 0.05 0.055" pos="0.24 0 0"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="-0.0054 0.0019 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="hip" pos="0 0.08 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" range="-1.571 3.491"/>
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327" diaginertia="0.00584 0.0058 0.00103"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" class="calf"/>
            <inertial mass="0.241" pos="0.0063 0 -0.1414" diaginertia="0.00146 0.00149 0.00005"/>
            <geom class="calf"/>
            <geom class="knee"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <joint name="FR_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="-0.0054 -0.0019 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="hip" pos="0 -0.08 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <joint name="FR_thigh_joint" range="-1.571 3.491"/>
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327" diaginertia="0.00584 0.0058 0.00103"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" class="calf"/>
            <inertial mass="0.241" pos="0.0063 0 -0.1414" diaginertia="0.00146 0.00149 0.00005"/>
            <geom class="calf"/>
            <geom class="knee"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="0.0054 0.0019 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="hip" pos="0 0.08 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" range="-0.524 4.538"/>
          <inertial mass="1.152" pos="-0.0037 -0.0223 -0.0327" diaginertia="0.00584 0.0058 0.00103"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" class="calf"/>
            <inertial mass="0.241" pos="0.0063 0 -0.1414" diaginertia="0.00146 0.00149 0.00005"/>
            <geom class="calf"/>
            <geom class="knee"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <joint name="RR_hip_joint" class="hip"/>
        <inertial mass="0.678" pos="0.0054 -0.0019 0" diaginertia="0.00048 0.00088 0.0006"/>
        <geom class="hip" pos="0 -0.08 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <joint name="RR_thigh_joint" range="-0.524 4.538"/>
          <inertial mass="1.152" pos="-0.0037 0.0223 -0.0327" diaginertia="0.00584 0.0058 0.00103"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" class="calf"/>
            <inertial mass="0.241" pos="0.0063 0 -0.1414" diaginertia="0.00146 0.00149 0.00005"/>
            <geom class="calf"/>
            <geom class="knee"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
