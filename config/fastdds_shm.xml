<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS drops or delays large images unless their publisher has a larger shared-memory
     segment. Name this file in FASTDDS_DEFAULT_PROFILES_FILE (FASTRTPS_... up to Jazzy). -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shm</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <!-- It counts as resident memory. This holds five KITTI clouds, or one of 1920x1080. -->
      <segment_size>41943040</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="big_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- Without multicast, a node that starts or respawns waits for the others' next
           announcement, which by default is up to 3 s away. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>300000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
