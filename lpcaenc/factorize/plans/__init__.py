"""What the driver runs next: starts, schedules, scales and the rank search."""
