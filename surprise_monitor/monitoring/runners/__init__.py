"""What takes a batch of robots through the step: NumPy, machine code or torch."""
