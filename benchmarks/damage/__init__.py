"""Whether the damage check catches every loss in real Office files, and no harmless edit."""
