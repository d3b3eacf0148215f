<!-- Unitree G1 (37 joints) from its published masses, lengths and limits. Links are primitives, and
     inertias are those about each link's own axes. Motors and the floor are added from robot.yaml. -->
<mujoco model="g1">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.01" damping="0.1"/>
    <geom type="capsule" contype="0" conaffinity="0" rgba="0.78 0.8 0.84 1"/>
    <default class="foot"><geom type="box" contype="1" rgba="0.1 0.1 0.1 1"/></default>
    <default class="finger"><joint armature="0.001" damping="0.01"/></default>
  </default>
  <worldbody>
    <body name="pelvis" pos="0 0 0.76">
      <freejoint/>
      <inertial mass="2.860" pos="0 0 -0.076" diaginertia="0.00791 0.00698 0.00594"/>
      <geom size="0.06" fromto="0 -0.05 -0.07 0 0.05 -0.07"/>
      <body name="left_hip_pitch_link" pos="0 0.0644 -0.1027" euler="0 -0.349 0">
        <joint name="left_hip_pitch_joint" axis="0 1 0" range="-2.35 3.05"/>
        <inertial mass="1.299" pos="0.002 0.049 -0.001" diaginertia="0.00139 0.000906 0.00092"/>
        <geom size="0.03" fromto="0 0 0 0 0.052 0"/>
        <body name="left_hip_roll_link" pos="0 0.0523 0">
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.26 2.53"/>
          <inertial mass="1.446" pos="0.025 -0.001 -0.086" diaginertia="0.00227 0.0023 0.0016"/>
          <geom size="0.04" fromto="0 0 0 0.02 -0.001 -0.124"/>
          <body name="left_hip_yaw_link" pos="0.0197 -0.0012 -0.1241">
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.75 2.75"/>
            <inertial mass="2.052" pos="-0.054 -0.011 -0.141" diaginertia="0.00873 0.0114 0.00428"/>
            <geom size="0.045" fromto="0 0 0 -0.078 -0.002 -0.177"/>
            <body name="left_knee_link" pos="-0.0783 -0.0017 -0.1772" euler="0 0.51 0">
              <joint name="left_knee_joint" axis="0 1 0" range="-0.33 2.54"/>
              <inertial mass="2.252" pos="0.006 0.007 -0.117" diaginertia="0.0124 0.0127 0.00199"/>
              <geom size="0.036" fromto="0 0 0 0 0.004 -0.3"/>
              <body name="left_ankle_pitch_link" pos="0 0.0041 -0.3001" euler="0 -0.161 0">
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.68 0.73"/>
                <inertial mass="0.074" pos="-0.007 0 0.011" diaginertia="8.4e-06 1.89e-05 1.26e-05"/>
                <geom size="0.02" fromto="0 0 0 0 0 -0.018"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.0176">
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.26 0.26"/>
                  <inertial mass="0.391" pos="0.025 0 -0.013" diaginertia="0.000155 0.00107 0.0011"/>
                  <geom name="left_foot" class="foot" size="0.1 0.033 0.01" pos="0.037 0 -0.024"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.0644 -0.1027" euler="0 -0.349 0">
        <joint name="right_hip_pitch_joint" axis="0 1 0" range="-2.35 3.05"/>
        <inertial mass="1.299" pos="0.002 -0.049 -0.001" diaginertia="0.00139 0.000906 0.00092"/>
        <geom size="0.03" fromto="0 0 0 0 -0.052 0"/>
        <body name="right_hip_roll_link" pos="0 -0.0523 0">
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.53 0.26"/>
          <inertial mass="1.446" pos="0.025 0.001 -0.086" diaginertia="0.00227 0.0023 0.0016"/>
          <geom size="0.04" fromto="0 0 0 0.02 0.001 -0.124"/>
          <body name="right_hip_yaw_link" pos="0.0197 0.0012 -0.1241">
            <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.75 2.75"/>
            <inertial mass="2.052" pos="-0.054 0.011 -0.141" diaginertia="0.00873 0.0114 0.00428"/>
            <geom size="0.045" fromto="0 0 0 -0.078 0.002 -0.177"/>
            <body name="right_knee_link" pos="-0.0783 0.0017 -0.1772" euler="0 0.51 0">
              <joint name="right_knee_joint" axis="0 1 0" range="-0.33 2.54"/>
              <inertial mass="2.252" pos="0.006 -0.007 -0.117" diaginertia="0.0124 0.0127 0.00199"/>
              <geom size="0.036" fromto="0 0 0 0 -0.004 -0.3"/>
              <body name="right_ankle_pitch_link" pos="0 -0.0041 -0.3001" euler="0 -0.161 0">
                <joint name="right_ankle_pitch_joint" axis="0 1 0" range="-0.68 0.73"/>
                <inertial mass="0.074" pos="-0.007 0 0.011" diaginertia="8.4e-06 1.89e-05 1.26e-05"/>
                <geom size="0.02" fromto="0 0 0 0 0 -0.018"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.0176">
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.26 0.26"/>
                  <inertial mass="0.391" pos="0.025 0 -0.013" diaginertia="0.000155 0.00107 0.0011"/>
                  <geom name="right_foot" class="foot" size="0.1 0.033 0.01" pos="0.037 0 -0.024"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="torso_link" pos="0 0 0">
        <joint name="torso_joint" axis="0 0 1" range="-2.62 2.62"/>
        <inertial mass="6.340" pos="0.002 0.003 0.169" diaginertia="0.0604 0.0436 0.0334"/>
        <geom type="box" size="0.06 0.1 0.15" pos="0 0 0.16"/>
        <body name="head_link" pos="0 0 0">
          <inertial mass="1.180" pos="0.001 0 0.42" diaginertia="0.00543 0.00553 0.00165"/>
          <geom type="ellipsoid" size="0.07 0.06 0.085" pos="0 0 0.41" rgba="0.1 0.1 0.1 1"/>
        </body>
        <body name="left_shoulder_pitch_link" pos="-0.0025 0.104 0.2593" euler="0.279 0 0">
          <joint name="left_shoulder_pitch_joint" axis="0 1 0" range="-2.97 2.79"/>
          <inertial mass="0.713" pos="-0.001 0.049 0.001" diaginertia="0.000461 0.000415 0.000442"/>
          <geom size="0.03" fromto="0 0 0 0 0.052 0"/>
          <body name="left_shoulder_roll_link" pos="0 0.052 0" euler="-0.279 0 0">
            <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.59 2.25"/>
            <inertial mass="0.642" pos="-0.003 0.007 -0.065" diaginertia="0.000616 0.000683 0.000373"/>
            <geom size="0.03" fromto="0 0 0 -0.004 0.006 -0.103"/>
            <body name="left_shoulder_yaw_link" pos="-0.0035 0.0062 -0.1032">
              <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.62 2.62"/>
              <inertial mass="0.713" pos="0 -0.004 -0.072" diaginertia="0.00097 0.000969 0.000383"/>
              <geom size="0.03" fromto="0 0 0 0 0.002 -0.086"/>
              <body name="left_elbow_pitch_link" pos="0 0.0019 -0.0855">
                <joint name="left_elbow_pitch_joint" axis="0 1 0" range="-0.23 3.42"/>
                <inertial mass="0.601" pos="0.064 0.003 0" diaginertia="0.000284 0.000465 0.000471"/>
                <geom size="0.03" fromto="0 0 0 0.1 0 0"/>
                <body name="left_elbow_roll_link" pos="0.1 0 0">
                  <joint name="left_elbow_roll_joint" axis="1 0 0" range="-2.09 2.09"/>
                  <inertial mass="0.227" pos="0.082 0.001 0.001" diaginertia="0.000109 0.000977 0.000968"/>
                  <geom size="0.024" fromto="0 0 0 0.12 0 0"/>
                  <body name="left_palm_link" pos="0.12 0 0">
                    <inertial mass="0.281" pos="0.056 0.001 0" diaginertia="0.000176 0.000311 0.000189"/>
                    <geom size="0.018" fromto="0 0 0 0.05 0 0"/>
                    <geom size="0.018" fromto="0 0 0 0.085 0.004 0.024"/>
                    <geom size="0.018" fromto="0 0 0 0.085 0.004 -0.024"/>
                    <body name="left_zero_link" pos="0.05 0 0">
                      <joint name="left_zero_joint" class="finger" axis="0 1 0" range="-0.52 0.52"/>
                      <inertial mass="0.051" pos="-0.026 -0.009 0" diaginertia="6.8e-06 5.02e-06 8.68e-06"/>
                      <geom size="0.009" fromto="0 0 0 -0.027 -0.019 0"/>
                      <body name="left_one_link" pos="-0.0265 -0.0188 -0.0001">
                        <joint name="left_one_joint" class="finger" axis="0 0 1" range="-1 1.2"/>
                        <inertial mass="0.048" pos="-0.002 -0.033 0" diaginertia="8.01e-06 3.66e-06 7.86e-06"/>
                        <geom size="0.009" fromto="0 0 0 0 -0.043 0"/>
                        <body name="left_two_link" pos="0 -0.0431 0">
                          <joint name="left_two_joint" class="finger" axis="0 0 1" range="0 1.84"/>
                          <inertial mass="0.014" pos="-0.001 -0.024 0" diaginertia="2.55e-06 9.47e-07 2.04e-06"/>
                          <geom size="0.009" fromto="0 0 0 -0.002 -0.043 0"/>
                        </body>
                      </body>
                    </body>
                    <body name="left_three_link" pos="0.085 0.004 0.0239">
                      <joint name="left_three_joint" class="finger" axis="0 0 1" range="-1.84 0.3"/>
                      <inertial mass="0.049" pos="0.036 -0.002 0" diaginertia="3.83e-06 8.91e-06 8.66e-06"/>
                      <geom size="0.009" fromto="0 0 0 0.047 -0.004 0"/>
                      <body name="left_four_link" pos="0.0471 -0.0036 0">
                        <joint name="left_four_joint" class="finger" axis="0 0 1" range="-1.84 0"/>
                        <inertial mass="0.014" pos="0.024 0.001 0" diaginertia="9.47e-07 2.55e-06 2.04e-06"/>
                        <geom size="0.009" fromto="0 0 0 0.043 0.002 0"/>
                      </body>
                    </body>
                    <body name="left_five_link" pos="0.085 0.004 -0.0239">
                      <joint name="left_five_joint" class="finger" axis="0 0 1" range="-1.84 0.3"/>
                      <inertial mass="0.049" pos="0.036 -0.002 0" diaginertia="3.83e-06 8.91e-06 8.66e-06"/>
                      <geom size="0.009" fromto="0 0 0 0.047 -0.004 0"/>
                      <body name="left_six_link" pos="0.0471 -0.0036 0">
                        <joint name="left_six_joint" class="finger" axis="0 0 1" range="-1.84 0"/>
                        <inertial mass="0.014" pos="0.024 0.001 0" diaginertia="9.47e-07 2.55e-06 2.04e-06"/>
                        <geom size="0.009" fromto="0 0 0 0.043 0.002 0"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
        <body name="right_shoulder_pitch_link" pos="-0.0025 -0.104 0.2593" euler="-0.279 0 0">
          <joint name="right_shoulder_pitch_joint" axis="0 1 0" range="-2.97 2.79"/>
          <inertial mass="0.713" pos="-0.001 -0.049 0.001" diaginertia="0.000461 0.000415 0.000442"/>
          <geom size="0.03" fromto="0 0 0 0 -0.052 0"/>
          <body name="right_shoulder_roll_link" pos="0 -0.052 0" euler="0.279 0 0">
            <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-2.25 1.59"/>
            <inertial mass="0.642" pos="-0.003 -0.007 -0.065" diaginertia="0.000616 0.000683 0.000373"/>
            <geom size="0.03" fromto="0 0 0 -0.004 -0.006 -0.103"/>
            <body name="right_shoulder_yaw_link" pos="-0.0035 -0.0062 -0.1032">
              <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-2.62 2.62"/>
              <inertial mass="0.713" pos="0 0.004 -0.072" diaginertia="0.00097 0.000969 0.000383"/>
              <geom size="0.03" fromto="0 0 0 0 -0.002 -0.086"/>
              <body name="right_elbow_pitch_link" pos="0 -0.0019 -0.0855">
                <joint name="right_elbow_pitch_joint" axis="0 1 0" range="-0.23 3.42"/>
                <inertial mass="0.601" pos="0.064 -0.003 0" diaginertia="0.000284 0.000465 0.000471"/>
                <geom size="0.03" fromto="0 0 0 0.1 0 0"/>
                <body name="right_elbow_roll_link" pos="0.1 0 0">
                  <joint name="right_elbow_roll_joint" axis="1 0 0" range="-2.09 2.09"/>
                  <inertial mass="0.227" pos="0.082 -0.001 0.001" diaginertia="0.000109 0.000977 0.000968"/>
                  <geom size="0.024" fromto="0 0 0 0.12 0 0"/>
                  <body name="right_palm_link" pos="0.12 0 0">
                    <inertial mass="0.281" pos="0.056 -0.001 0" diaginertia="0.000176 0.000311 0.000189"/>
                    <geom size="0.018" fromto="0 0 0 0.05 0 0"/>
                    <geom size="0.018" fromto="0 0 0 0.085 -0.004 0.024"/>
                    <geom size="0.018" fromto="0 0 0 0.085 -0.004 -0.024"/>
                    <body name="right_zero_link" pos="0.05 0 0">
                      <joint name="right_zero_joint" class="finger" axis="0 1 0" range="-0.52 0.52"/>
                      <inertial mass="0.051" pos="-0.026 0.009 0" diaginertia="6.8e-06 5.02e-06 8.68e-06"/>
                      <geom size="0.009" fromto="0 0 0 -0.027 0.019 0"/>
                      <body name="right_one_link" pos="-0.0265 0.0188 -0.0001">
                        <joint name="right_one_joint" class="finger" axis="0 0 1" range="-1.2 1"/>
                        <inertial mass="0.048" pos="-0.002 0.033 0" diaginertia="8.01e-06 3.66e-06 7.86e-06"/>
                        <geom size="0.009" fromto="0 0 0 0 0.043 0"/>
                        <body name="right_two_link" pos="0 0.0431 0">
                          <joint name="right_two_joint" class="finger" axis="0 0 1" range="-1.84 0"/>
                          <inertial mass="0.014" pos="-0.001 0.024 0" diaginertia="2.55e-06 9.47e-07 2.04e-06"/>
                          <geom size="0.009" fromto="0 0 0 -0.002 0.043 0"/>
                        </body>
                      </body>
                    </body>
                    <body name="right_three_link" pos="0.085 -0.004 0.0239">
                      <joint name="right_three_joint" class="finger" axis="0 0 1" range="-0.3 1.84"/>
                      <inertial mass="0.049" pos="0.036 0.002 0" diaginertia="3.83e-06 8.91e-06 8.66e-06"/>
                      <geom size="0.009" fromto="0 0 0 0.047 0.004 0"/>
                      <body name="right_four_link" pos="0.0471 0.0036 0">
                        <joint name="right_four_joint" class="finger" axis="0 0 1" range="0 1.84"/>
                        <inertial mass="0.014" pos="0.024 -0.001 0" diaginertia="9.47e-07 2.55e-06 2.04e-06"/>
                        <geom size="0.009" fromto="0 0 0 0.043 -0.002 0"/>
                      </body>
                    </body>
                    <body name="right_five_link" pos="0.085 -0.004 -0.0239">
                      <joint name="right_five_joint" class="finger" axis="0 0 1" range="-0.3 1.84"/>
                      <inertial mass="0.049" pos="0.036 0.002 0" diaginertia="3.83e-06 8.91e-06 8.66e-06"/>
                      <geom size="0.009" fromto="0 0 0 0.047 0.004 0"/>
                      <body name="right_six_link" pos="0.0471 0.0036 0">
                        <joint name="right_six_joint" class="finger" axis="0 0 1" range="0 1.84"/>
                        <inertial mass="0.014" pos="0.024 -0.001 0" diaginertia="9.47e-07 2.55e-06 2.04e-06"/>
                        <geom size="0.009" fromto="0 0 0 0.043 -0.002 0"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
