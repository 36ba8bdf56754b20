"""Random shifts, turns and zooms of training images."""

import math

import torch
from torch.nn import functional

from dppfl.errors import InputError


def distort(images: object, shift: float, rotate: float, zoom: float) -> torch.Tensor:
    """Move each image by up to `shift` pixels, `rotate` degrees and a fraction `zoom`."""
    if not (isinstance(images, torch.Tensor) and images.ndim == 4 and images.is_floating_point()):
        raise InputError(
            "shift, rotate and zoom need floating-point images shaped (channels, height, width)"
        )
    height, width = images.shape[2:]
    turn, size, across, down = torch.rand(4, len(images)) * 2 - 1
    angle, scale = turn * math.radians(rotate), 1 + size * zoom
    cosine, sine = angle.cos() / scale, angle.sin() / scale
    # The grid runs from −1 to 1 along both sides, whatever their lengths.
    first_row = (cosine, -sine * (height / width), across * (2 * shift / width))
    second_row = (sine * (width / height), cosine, down * (2 * shift / height))
    matrices = torch.stack(first_row + second_row, dim=1).view(-1, 2, 3).to(images)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
