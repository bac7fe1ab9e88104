"""Saves the paper's VNet with seeded, untrained weights, which run as fast as trained ones.

python bench/paper_vnet.py paper.keras
"""

import sys

import keras

from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import PaperArchitecture


def save_paper_vnet(path):
    keras.utils.set_random_seed(0)
    build_frame_network(PaperArchitecture()).save(path)
    return path


if __name__ == "__main__":
    save_paper_vnet(sys.argv[1])
