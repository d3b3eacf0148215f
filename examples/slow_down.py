"""Pass `cmd_vel_in` on as `cmd_vel`: slowly on WARN, and as zero on worse or on silence.

`changed` is a warning about the model, and does not slow the robot.
This is not an emergency stop. It only changes the speed that is asked for.
"""

import time

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

SHARE_OF_SPEED = {DiagnosticStatus.OK: 1.0, DiagnosticStatus.WARN: 0.3}
SILENCE_SECONDS = 0.5


class SlowDown(Node):
    def __init__(self):
        super().__init__("slow_down")
        self.share, self.heard = 0.0, 0.0
        self.output = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(DiagnosticStatus, "surprise_status", self.on_status, 10)
        self.create_subscription(Twist, "cmd_vel_in", self.on_command, 1)

    def on_status(self, status):
        self.heard = time.monotonic()
        if status.message.startswith("changed"):  # the model is out of date, but the robot is well
            self.share = 1.0
        elif not status.message.startswith("skipped"):  # one lost step changes nothing
            self.share = SHARE_OF_SPEED.get(status.level, 0.0)

    def on_command(self, twist):
        share = self.share if time.monotonic() - self.heard < SILENCE_SECONDS else 0.0
        for part in (twist.linear, twist.angular):
            part.x, part.y, part.z = share * part.x, share * part.y, share * part.z
        self.output.publish(twist)


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(SlowDown())
    except (KeyboardInterrupt, ExternalShutdownException):
        rclpy.try_shutdown()
