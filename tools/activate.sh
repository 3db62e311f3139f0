# Sourced by the virtual environment's `activate` where ROS 2 comes from wheels.
export AMENT_PREFIX_PATH="$VIRTUAL_ENV"
export FASTDDS_DEFAULT_PROFILES_FILE="$VIRTUAL_ENV/fastdds_shm.xml"
export ROS_AUTOMATIC_DISCOVERY_RANGE="${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}"
