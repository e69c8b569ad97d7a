"""Having the system's own scheduler run a job. We run no daemon."""
