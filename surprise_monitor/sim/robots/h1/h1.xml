<!-- Unitree H1 (19 joints) from its published masses, lengths and limits. Links are primitives, and
     inertias are those about each link's own axes. Motors and the floor are added from robot.yaml. -->
<mujoco model="h1">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.05" damping="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="foot"><geom type="box" contype="1" rgba="0.1 0.1 0.1 1"/></default>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 1.05">
      <freejoint/>
      <inertial mass="5.390" pos="0 0 -0.045" diaginertia="0.0446 0.00825 0.049"/>
      <geom size="0.07" fromto="0 -0.09 -0.13 0 0.09 -0.13"/>
      <body name="left_hip_yaw_link" pos="0 0.0875 -0.1742">
        <joint name="left_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.049 0 0.007" diaginertia="0.00257 0.00304 0.00229"/>
        <geom size="0.04" fromto="0 0 0 0.039 0 0"/>
        <body name="left_hip_roll_link" pos="0.0395 0 0">
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.006 -0.003 0" diaginertia="0.00206 0.00225 0.00243"/>
          <geom size="0.04" fromto="0 0 0 0 0.115 0"/>
          <body name="left_hip_pitch_link" pos="0 0.1154 0">
            <joint name="left_hip_pitch_joint" axis="0 1 0" range="-3.14 2.53"/>
            <inertial mass="4.152" pos="0.007 -0.023 -0.082" diaginertia="0.0826 0.0816 0.00601"/>
            <geom size="0.055" fromto="0 0 0 0 0 -0.4"/>
            <body name="left_knee_link" pos="0 0 -0.4">
              <joint name="left_knee_joint" axis="0 1 0" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.001 -0.005 -0.138" diaginertia="0.0122 0.0125 0.00206"/>
              <geom size="0.04" fromto="0 0 0 0 0 -0.4"/>
              <body name="left_ankle_link" pos="0 0 -0.4">
                <joint name="left_ankle_joint" axis="0 1 0" range="-0.87 0.52"/>
                <inertial mass="0.552" pos="0.049 0 -0.046" diaginertia="0.000156 0.00362 0.00355"/>
                <geom name="left_foot" class="foot" size="0.13 0.03 0.012" pos="0.05 0 -0.05"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_yaw_link" pos="0 -0.0875 -0.1742">
        <joint name="right_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.049 0 0.007" diaginertia="0.00257 0.00304 0.00229"/>
        <geom size="0.04" fromto="0 0 0 0.039 0 0"/>
        <body name="right_hip_roll_link" pos="0.0395 0 0">
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.006 0.003 0" diaginertia="0.00206 0.00225 0.00243"/>
          <geom size="0.04" fromto="0 0 0 0 -0.115 0"/>
          <body name="right_hip_pitch_link" pos="0 -0.1154 0">
            <joint name="right_hip_pitch_joint" axis="0 1 0" range="-3.14 2.53"/>
            <inertial mass="4.152" pos="0.007 0.023 -0.082" diaginertia="0.0826 0.0816 0.00601"/>
            <geom size="0.055" fromto="0 0 0 0 0 -0.4"/>
            <body name="right_knee_link" pos="0 0 -0.4">
              <joint name="right_knee_joint" axis="0 1 0" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.001 0.005 -0.138" diaginertia="0.0122 0.0125 0.00206"/>
              <geom size="0.04" fromto="0 0 0 0 0 -0.4"/>
              <body name="right_ankle_link" pos="0 0 -0.4">
                <joint name="right_ankle_joint" axis="0 1 0" range="-0.87 0.52"/>
                <inertial mass="0.552" pos="0.049 0 -0.046" diaginertia="0.000156 0.00362 0.00355"/>
                <geom name="right_foot" class="foot" size="0.13 0.03 0.012" pos="0.05 0 -0.05"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="torso_link" pos="0 0 0">
        <joint name="torso_joint" axis="0 0 1" range="-2.35 2.35"/>
        <inertial mass="17.789" pos="0 0.003 0.205" diaginertia="0.487 0.41 0.128"/>
        <geom type="box" size="0.08 0.13 0.22" pos="0 0 0.24"/>
        <geom type="ellipsoid" size="0.08 0.07 0.1" pos="0.03 0 0.62" rgba="0.1 0.1 0.1 1"/>
        <body name="left_shoulder_pitch_link" pos="0.0055 0.1553 0.43" euler="0.436 0 0">
          <joint name="left_shoulder_pitch_joint" axis="0 1 0" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005 0.054 -0.016" diaginertia="0.0013 0.000873 0.000973"/>
          <geom size="0.04" fromto="0 0 0 -0.005 0.057 -0.017"/>
          <body name="left_shoulder_roll_link" pos="-0.0055 0.0565 -0.0165" euler="-0.436 0 0">
            <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-0.34 3.11"/>
            <inertial mass="0.793" pos="0.001 0.001 -0.094" diaginertia="0.00157 0.0017 0.00102"/>
            <geom size="0.04" fromto="0 0 0 0 0 -0.134"/>
            <body name="left_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-1.3 4.45"/>
              <inertial mass="0.839" pos="0.014 0.003 -0.163" diaginertia="0.00366 0.00408 0.000664"/>
              <geom size="0.04" fromto="0 0 0 0.018 0 -0.198"/>
              <body name="left_elbow_link" pos="0.0185 0 -0.198">
                <joint name="left_elbow_joint" axis="0 1 0" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.159 0 -0.016" diaginertia="0.000424 0.00601 0.006"/>
                <geom size="0.03" fromto="0 0 0 0.286 0 -0.028"/>
              </body>
            </body>
          </body>
        </body>
        <body name="right_shoulder_pitch_link" pos="0.0055 -0.1553 0.43" euler="-0.436 0 0">
          <joint name="right_shoulder_pitch_joint" axis="0 1 0" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005 -0.054 -0.016" diaginertia="0.0013 0.000873 0.000973"/>
          <geom size="0.04" fromto="0 0 0 -0.005 -0.057 -0.017"/>
          <body name="right_shoulder_roll_link" pos="-0.0055 -0.0565 -0.0165" euler="0.436 0 0">
            <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-3.11 0.34"/>
            <inertial mass="0.793" pos="0.001 -0.001 -0.094" diaginertia="0.00157 0.0017 0.00102"/>
            <geom size="0.04" fromto="0 0 0 0 0 -0.134"/>
            <body name="right_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-4.45 1.3"/>
              <inertial mass="0.839" pos="0.014 -0.003 -0.163" diaginertia="0.00366 0.00408 0.000664"/>
              <geom size="0.04" fromto="0 0 0 0.018 0 -0.198"/>
              <body name="right_elbow_link" pos="0.0185 0 -0.198">
                <joint name="right_elbow_joint" axis="0 1 0" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.159 0 -0.016" diaginertia="0.000424 0.00601 0.006"/>
                <geom size="0.03" fromto="0 0 0 0.286 0 -0.028"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
