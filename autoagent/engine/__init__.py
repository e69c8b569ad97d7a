"""The loop, the gate, caps, frames and teams. It knows no particular command."""
