"""Model files with their content changed, and a checksum to match."""

import hashlib
import json
import zipfile


def content_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def write_model(path, content, **manifest):
    text = content if isinstance(content, bytes) else json.dumps(content).encode()
    manifest = {"format": 1, "sha256": hashlib.sha256(text).hexdigest()} | manifest
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("model.json", text)
    return path
