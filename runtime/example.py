"""Protects one photo through the Python API: python runtime/example.py IN OUT"""

import sys

from auramask_rt import AurartError, Protector

try:
    with Protector(look="nashville") as protector:
        faces = protector.protect_file(sys.argv[1], sys.argv[2])
    print(f"Protected {len(faces)} on {protector.backend.name}")
except AurartError as error:
    sys.exit(str(error))
