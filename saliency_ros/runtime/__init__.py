"""Process control: signal handling and subprocesses."""
