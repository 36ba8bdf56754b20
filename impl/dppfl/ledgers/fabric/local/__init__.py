"""A whole network on this machine: two peers, a Raft orderer and the chaincode."""
