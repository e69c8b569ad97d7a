"""What the model is shown: a frame's turns, and how they are made to fit."""
