"""What was written to the service, and the folder that keeps it."""
