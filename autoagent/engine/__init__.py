"""Private. The loop, the gate and the frames that they run in."""
