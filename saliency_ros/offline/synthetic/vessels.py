"""Random surfaces of revolution about the z axis, in metres."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import meshes
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import Part, Parts, revolve_profile, transform_parts
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_solid, sample_colour, sample_texture


def make_can(rng: Generator, assets: Assets) -> Parts:
    """Return a can with a lid."""
    radius, height = sample_log_uniform(rng, 0.022, 0.07), sample_log_uniform(rng, 0.04, 0.26)
    lid, rim = radius * rng.uniform(1, 1.06), height * (1 - sample_log_uniform(rng, 0.02, 0.2))
    top = [(radius, rim), (lid, rim), (lid, height), (0.9 * lid, height)]
    top += [(0.88 * lid, height - 0.003), (0, height - 0.003)]
    ends: list[list[tuple[float, float]]] = [[(0, 0), (radius, 0)], top]
    wall = Part(revolve_profile([(radius, 0), (radius, rim)]), sample_texture(rng, assets, 0.8))
    lids = np.concatenate([revolve_profile(end) for end in ends])
    return [wall, Part(lids, sample_texture(rng, assets, 0.15))]


def make_bottle(rng: Generator, assets: Assets) -> Parts:
    """Return a bottle with a label and a cap."""
    radius, height = sample_log_uniform(rng, 0.025, 0.05), sample_log_uniform(rng, 0.12, 0.34)
    neck, shoulder = radius * rng.uniform(0.3, 0.6), rng.uniform(0.45, 0.75)
    profile = [(0, 0), (1, 0), (1, shoulder), (0.8, shoulder + 0.07)]
    profile += [(neck / radius, shoulder + 0.17), (neck / radius, 0.95)]
    glass = rng.random() < 0.45
    band = np.sort(rng.uniform(0.03, shoulder, 2)) * height
    cap = [(1.1 * neck, rng.uniform(0.8, 0.94) * height), (1.1 * neck, height), (0, height)]
    shell = revolve_profile(np.multiply(profile, (radius, height)))
    label = revolve_profile([(1.02 * radius, z) for z in band])
    return [
        Part(shell, make_solid(sample_colour(rng)), 1.0, glass=glass),
        Part(label, sample_texture(rng, assets, 0.9)),
        Part(revolve_profile(cap), make_solid(sample_colour(rng))),
    ]


def _make_shell(rng: Generator, assets: Assets, profile: Array, *, sharp: bool) -> Parts:
    rim, glass = profile[-1], rng.random() < 0.12
    inner = np.vstack([rim, profile[::-1] * (0.92, 1) + (0, 0.004)]).clip(0, (9, rim[1]))
    outside = make_solid(sample_colour(rng, 0.2)) if glass else sample_texture(rng, assets, 0.45)
    inside = make_solid(sample_colour(rng, 0.3)) if rng.random() < 0.45 and not glass else outside
    return [
        Part(revolve_profile(line, sharp=sharp), texture, float(glass), glass=glass)
        for line, texture in ((profile, outside), (inner, inside))
    ]


def make_mug(rng: Generator, assets: Assets) -> Parts:
    """Return a mug or a beaker."""
    radius, height = sample_log_uniform(rng, 0.03, 0.055), sample_log_uniform(rng, 0.06, 0.14)
    base = radius * sample_item(rng, [1, rng.uniform(0.6, 1)])
    parts = _make_shell(rng, assets, np.array([(0, 0), (base, 0), (radius, height)]), sharp=True)
    if rng.random() < 0.7:
        angle = np.linspace(-1.8, 1.8, 10)
        handle_x = radius + 0.7 * radius * np.cos(angle)
        path = np.column_stack([handle_x, 0 * angle, height * (0.52 + 0.3 * np.sin(angle))])
        parts.append(replace(sample_item(rng, parts), mesh=meshes.make_tube(path, 0.006)))
    return parts


def make_bowl(rng: Generator, assets: Assets) -> Parts:
    """Return a bowl or a pot, upright or upside down."""
    radius, height = sample_log_uniform(rng, 0.05, 0.13), sample_log_uniform(rng, 0.02, 0.1)
    angle = np.linspace(0, rng.uniform(1, 1.55), 9)
    profile = np.column_stack([np.sin(angle) ** rng.uniform(0.3, 1), 1 - np.cos(angle)])
    parts = _make_shell(rng, assets, profile / profile[-1] * (radius, height), sharp=False)
    for side in (-1, 1)[: sample_item(rng, [0, 0, 0, 1, 2])]:
        handle = meshes.make_box([0.05, 0.04, 0.008], [side * (radius + 0.015), 0, height - 0.01])
        parts.append(replace(parts[0], mesh=handle))
    return transform_parts(parts, rotation=meshes.make_rotation("x", 180 * (rng.random() < 0.3)))


def make_vase(rng: Generator, assets: Assets) -> Parts:
    """Return a ball, a ring, a cone or a vase."""
    radius = sample_log_uniform(rng, 0.025, 0.12)
    height = sample_log_uniform(rng, 0.06, 0.28)
    choice = rng.integers(5)
    angle = np.linspace(0, np.pi, 14)
    if choice == 0:  # A ball.
        profile = radius * np.column_stack([np.sin(angle), 1 - np.cos(angle)])
    elif choice == 1:  # A tyre, or a roll of tape.
        columns = [0.75 + 0.25 * np.sin(2 * angle), 0.3 - 0.3 * np.cos(2 * angle)]
        profile = radius * np.column_stack(columns)
    elif choice == 2:  # A cone.
        profile = np.array([(1, 0), (1, 0.05), (0.7, 0.06), (0.1, 1), (0, 1)]) * (radius, height)
    else:
        knots = rng.uniform(0.2, 1, (rng.integers(3, 7), 1))
        radii = cv2.resize(knots, (1, 14), interpolation=cv2.INTER_CUBIC)
        wall = np.column_stack([radius * radii, angle / np.pi * height])
        profile = np.vstack([wall, (0, height)])
    return [Part(revolve_profile(profile, sharp=choice == 2), sample_texture(rng, assets, 0.4))]
