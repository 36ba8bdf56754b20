"""The chaincode's interface, which clients in any language can use."""

EXECUTE = b"execute"
READ = b"read"
PING = b"ping"
# The name of the transient field that carries a chunk.
PAYLOAD = "payload"
RECEIPT_EVENT = "receipt"

OK = 200
BAD_CALL = 400
REFUSED = 409
