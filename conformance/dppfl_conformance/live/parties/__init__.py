"""A live client, member or coordinator, with the reference as its ledger and its peers."""
