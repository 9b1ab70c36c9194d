"""What the traffic means: pure logic, with no I/O and no wall clock."""
