# A parameter file to copy. `/**` applies it to every node, whatever its name and namespace.
# docs/topics.md lists all the parameters. Each value here is the default.
/**:
  ros__parameters:
    device: auto
    threads: 0
    proposals: 100
    people_caution: 0.0
    vehicle_caution: 0.0
    missed_score: 0.42
