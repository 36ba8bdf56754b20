"""A certificate authority for tests."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dppfl.ledgers.fabric.identity import Identity, Member, key_pem


def pem(certificate):
    return certificate.public_bytes(serialization.Encoding.PEM)


def _name(common, unit):
    oid = x509.NameOID
    parts = {oid.ORGANIZATIONAL_UNIT_NAME: unit, oid.COMMON_NAME: common}
    return x509.Name([x509.NameAttribute(*part) for part in parts.items()])


class Authority:
    """A root, or an intermediate if it has a parent."""

    def __init__(self, name="root", parent=None):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), _name(name, "ca")
        self.certificate = (parent or self)._sign(self.name, self.key, is_authority=True)

    def _sign(self, subject, key, is_authority=False):
        now = datetime.now(UTC)
        hosts = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("peer.test")]
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self.name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .sign(self.key, hashes.SHA256())
        )

    def issue(self, name, unit="client", key=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        return key, self._sign(_name(name, unit), key)

    def identity(self, name, unit="client", msp_id="Org1MSP", key=None):
        key, certificate = self.issue(name, unit, key)
        return Identity(Member(msp_id, certificate), key)

    def tls_pair(self):
        key, certificate = self.issue("tls")
        return key_pem(key), pem(certificate)

    def write(self, folder):
        """ca.pem, a TLS pair in tls.key and tls.crt, and one identity in msp/."""
        key, certificate = self.issue("user")
        files = dict(zip(("tls.key", "tls.crt"), self.tls_pair(), strict=True))
        files |= {"msp/keystore/priv_sk": key_pem(key), "msp/signcerts/cert.pem": pem(certificate)}
        for name, content in (files | {"ca.pem": pem(self.certificate)}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder
