"""ROS messages to and from arrays. Only `ros.node` imports rclpy.

Inputs may be rclpy or rosbags messages. `processor.Processor` is the entry point.
"""
