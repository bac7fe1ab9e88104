"""The names that recipes and the command line share. Importing this needs no extra."""

from typing import Literal, get_args

ArchitectureName = Literal["unet", "vnet", "r2unet", "attention-unet", "resunet-a"]
ProtectionLoss = Literal["fe", "fea", "feat"]
TrainingPrecision = Literal["float32", "mixed_float16", "mixed_bfloat16"]
ARCHITECTURES = get_args(ArchitectureName)
