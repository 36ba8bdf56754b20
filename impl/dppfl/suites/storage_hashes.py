"""The hashes in blocks, model digests and seeds. They stay as they are whatever the protocol."""

from dppfl_spec.hashing import Hashing

_FORMAT_1 = Hashing(1)
hash_fields, chunk_digest = _FORMAT_1.hash_fields, _FORMAT_1.chunk_digest
