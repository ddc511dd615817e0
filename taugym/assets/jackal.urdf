<?xml version="1.0"?>
<!-- A Clearpath Jackal from its published size and mass, with a camera mast. The origin is on the
     ground under the robot's centre. A wheel's inertia stands for its motor and gearbox too; PyBullet's motors
     cannot hold the speed of a bare wheel against skidding. -->
<robot name="jackal">
  <link name="chassis">
    <inertial>
      <origin xyz="0 0 0.13"/>
      <mass value="16.523"/>
      <inertia ixx="0.19" ixy="0" ixz="0" iyy="0.40" iyz="0" izz="0.50"/>
    </inertial>
    <collision name="hull">
      <origin xyz="0 0 0.1375"/>
      <geometry><box size="0.508 0.32 0.145"/></geometry>
    </collision>
    <collision name="deck">
      <origin xyz="0 0 0.23"/>
      <geometry><box size="0.508 0.43 0.04"/></geometry>
    </collision>
    <collision name="mast">
      <origin xyz="0 0 0.35"/>
      <geometry><box size="0.04 0.1 0.2"/></geometry>
    </collision>
  </link>

  <link name="front_left_wheel">
    <inertial>
      <mass value="0.477"/>
      <inertia ixx="0.1" ixy="0" ixz="0" iyy="0.2" iyz="0" izz="0.1"/>
    </inertial>
    <collision>
      <origin rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.098" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="front_left" type="continuous">
    <parent link="chassis"/>
    <child link="front_left_wheel"/>
    <origin xyz="0.131 0.188 0.098"/>
    <axis xyz="0 1 0"/>
  </joint>

  <link name="front_right_wheel">
    <inertial>
      <mass value="0.477"/>
      <inertia ixx="0.1" ixy="0" ixz="0" iyy="0.2" iyz="0" izz="0.1"/>
    </inertial>
    <collision>
      <origin rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.098" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="front_right" type="continuous">
    <parent link="chassis"/>
    <child link="front_right_wheel"/>
    <origin xyz="0.131 -0.188 0.098"/>
    <axis xyz="0 1 0"/>
  </joint>

  <link name="rear_left_wheel">
    <inertial>
      <mass value="0.477"/>
      <inertia ixx="0.1" ixy="0" ixz="0" iyy="0.2" iyz="0" izz="0.1"/>
    </inertial>
    <collision>
      <origin rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.098" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="rear_left" type="continuous">
    <parent link="chassis"/>
    <child link="rear_left_wheel"/>
    <origin xyz="-0.131 0.188 0.098"/>
    <axis xyz="0 1 0"/>
  </joint>

  <link name="rear_right_wheel">
    <inertial>
      <mass value="0.477"/>
      <inertia ixx="0.1" ixy="0" ixz="0" iyy="0.2" iyz="0" izz="0.1"/>
    </inertial>
    <collision>
      <origin rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.098" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="rear_right" type="continuous">
    <parent link="chassis"/>
    <child link="rear_right_wheel"/>
    <origin xyz="-0.131 -0.188 0.098"/>
    <axis xyz="0 1 0"/>
  </joint>
</robot>
