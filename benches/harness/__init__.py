"""What the race and the measurements at scale share."""
