"""What a party is put through. Each function is one check."""
