# Merge these two lines into the file of this name in your MoveIt configuration.
# limits.velocity is half the URDF's by default, and the spline through MoveIt's points can be a
# little faster than they are. So a scaling above 0.45 needs a higher limits.velocity.
default_velocity_scaling_factor: 0.45
default_acceleration_scaling_factor: 0.45
