"""Vector arithmetic modulo q = 2³¹ − 1, on the CPU and on a GPU."""
