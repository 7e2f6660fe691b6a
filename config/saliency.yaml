# The saliency node's parameters, at their defaults. Copy this file, and pass it to the launch
# file as params_file or to saliency replay.
/**:
  ros__parameters:
    # A fusion model, or one base detector. Allowed: objects, multilevel, multilevel-large, ds,
    # rules, pixelwise, ca, dsr, fcn, ft, gs, hc, height, hs, mbs, mdc, mr, ms, rc, sf, sst, things,
    # wctr, xl.
    model: "objects"

    # The base maps that ds fuses; empty means the model's default. Allowed: ca, dsr, fcn, ft, gs,
    # hc, height, hs, mbs, mdc, mr, ms, rc, sf, sst, things, wctr, xl.
    detectors: [""]

    # A saliency train file, or shipped:NAME; empty means the default.
    weights: ""

    # The output of saliency download, to use without network; empty means the hub.
    model_directory: ""

    # The compute device; auto uses a working GPU. Allowed: auto, cpu, cuda.
    device: "auto"

    # On the GPU, run the networks through TensorRT.
    tensorrt: false

    # Maximum CPU threads; 0 means one per core. Allowed: 0 to 256.
    threads: 1

    # Minimum map value of a mask pixel; rules ignores it. Allowed: 0.01 to 0.99.
    threshold: 0.5

    # Minimum region area as a frame fraction; -1 means the model's. Allowed: -1 to 1.
    min_area: -1.0

    # Temporal filter strength; 0 disables it. Allowed: 0 to 0.9.
    smoothing: 0.6

    # Seconds until a lost region's id expires. Allowed: 0 to 60.
    track_gap: 0.5

    # Maximum points in a cloud. Allowed: 100 to 40000.
    max_points: 10000

    # Regions beyond this range in metres give no object or points. Allowed: 0.1 to 10000.
    max_range: 100.0

    # Boxes wholly below this fixed-frame z give no object or points. Allowed: -10000 to 10000.
    min_height: -1000.0

    # Boxes wholly above this fixed-frame z give no object or points. Allowed: -10000 to 10000.
    max_height: 1000.0

    # Minimum longest box side, in metres, for an object or points. Allowed: 0 to 10000.
    min_size: 0.0

    # Maximum longest box side, in metres, for an object or points. Allowed: 0 to 10000.
    max_size: 1000.0

    # The ground's z in the fixed frame, for a camera without depth. Allowed: -10000 to 10000.
    ground_height: 0.0

    # Seconds until an unobserved object is deleted, unless near. Allowed: 0 to 1e+06.
    forget_after: 600.0

    # An image that is white on the robot itself; scaled to the frame.
    ignore_mask: ""

    # Maximum processing rate in Hz; 0 means no limit. Allowed: 0 to 1000.
    max_rate: 0.0

    # Queue frames instead of taking the newest, and ignore max_rate; for ros2 bag play. Fixed at
    # start.
    every_frame: false

    # The subscriptions' QoS; auto matches the publishers. Allowed: auto, reliable, best_effort.
    reliability: "auto"

    # The value of white in 16-bit images; 0 detects the range in use. Allowed: 0 to 65535.
    white_level: 0

    # Treat the image and depth as rectified, whatever their topics' names.
    rectified: false

    # Maximum stamp difference of an image and its depth, in seconds. Allowed: 0 to 10.
    depth_tolerance: 0.02

    # Treat depth as registered to the image, regardless of its frame_id and calibration.
    depth_registered: false

    # Metres per depth unit; 0 means millimetres for integer depth, and detects metres or
    # millimetres for float depth. Allowed: 0 to 1000.
    depth_unit: 0.0

    # The z-up TF frame in which the camera's pose is looked up; empty means none.
    fixed_frame: "odom"

    # The TF frame with its origin on the ground; empty means base_footprint or base_link.
    base_frame: ""

    # Seconds that TF may lag the images, which wait for it; 0 disables waiting. Allowed: 0 to 10.
    tf_timeout: 1.2

    # Timeout in seconds after which diagnostics report a missing input or old stamps. Allowed: 0.1
    # to 3600.
    stale_after: 2.0

    # Configure and activate at start; false leaves that to a lifecycle manager. Fixed at start.
    autostart: true

    # The version of the parameter file's format. Fixed at start. Allowed: 1.
    format_version: 1
