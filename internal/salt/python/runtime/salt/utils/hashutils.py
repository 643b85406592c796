"""Hashes and base64, as the module hashutil makes them."""

from orch.imports import built_in

base64_b64encode = built_in("_modules", "hashutil.base64_b64encode")
base64_b64decode = built_in("_modules", "hashutil.base64_b64decode")
md5_digest = built_in("_modules", "hashutil.md5_digest")
sha256_digest = built_in("_modules", "hashutil.sha256_digest")
sha512_digest = built_in("_modules", "hashutil.sha512_digest")


def get_hash(path: str, form: str = "sha256") -> str:
    return str(built_in("_modules", "file.get_hash")(path, form))
