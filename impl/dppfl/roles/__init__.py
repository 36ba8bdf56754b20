"""What each party sends. The same code runs in a simulation and in a process of its own."""
