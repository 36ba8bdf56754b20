"""Protocol 1: what each party sends, how masks are recovered, and the contract."""
