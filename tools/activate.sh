# Sourced by the virtual environment's `activate` where ROS 2 comes from wheels.
export AMENT_PREFIX_PATH="$VIRTUAL_ENV"
if [ -e "$VIRTUAL_ENV/share/fastrtps" ]; then  # Up to Jazzy, Fast DDS has its old name.
  export FASTRTPS_DEFAULT_PROFILES_FILE="$VIRTUAL_ENV/fastdds_shm.xml"
else
  export FASTDDS_DEFAULT_PROFILES_FILE="$VIRTUAL_ENV/fastdds_shm.xml"
fi
export ROS_AUTOMATIC_DISCOVERY_RANGE="${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}"
