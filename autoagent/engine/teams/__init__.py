"""Teams: each member is a frame of the one loop, and a mode says who speaks next."""
