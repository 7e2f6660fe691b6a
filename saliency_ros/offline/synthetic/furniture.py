"""Random chairs, planks, pallets and crates, in metres, standing on z = 0."""

import numpy as np
from numpy.random import Generator

from saliency_ros.offline.synthetic import meshes, textures
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import make_box, make_rotation
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.small_objects import make_blob_mesh
from saliency_ros.offline.synthetic.textures import make_solid, sample_colour, sample_material


def make_timber(rng: Generator, assets: Assets) -> meshes.Parts:
    """Return a plank, a pallet or a crate with holes."""
    choice = rng.random()
    wood = textures.make_wood(rng)
    solid = make_solid(sample_colour(rng, 0.2))
    texture = sample_item(rng, [wood, solid, sample_material(rng, assets)])
    if choice < 0.4:
        length = sample_log_uniform(rng, 0.4, 1.6)
        width = sample_log_uniform(rng, 0.06, 0.3)
        height = sample_log_uniform(rng, 0.04, 0.12)
        return [meshes.Part(make_box([length, width, height]), texture)]
    if choice < 0.6:
        offsets = np.linspace(-0.35, 0.35, 5)
        slats = [make_box([1.2, 0.11, 0.025], [0, y, 0.11]) for y in offsets]
        blocks = [make_box([0.12, 0.8, 0.11], [x, 0, 0]) for x in (-0.54, 0, 0.54)]
        return [meshes.Part(np.concatenate(slats + blocks), texture)]
    holes = textures.make_key_grid(rng, (255, 255, 255))[..., 0] == 255
    lattice = np.dstack([make_solid(sample_colour(rng, 0.3), len(holes)), holes * np.uint8(255)])
    return [meshes.Part(make_box(rng.uniform((0.3, 0.2, 0.12), (0.6, 0.4, 0.5))), lattice)]


def make_chair(rng: Generator, assets: Assets) -> meshes.Parts:
    """Return a chair or a stool, with four legs or a swivel base."""
    width = rng.uniform(0.38, 0.52)
    height = rng.uniform(0.4, 0.5)
    leg = sample_log_uniform(rng, 0.02, 0.05)
    back, half = rng.uniform(0.3, 0.55), (width - leg) / 2
    frame = []
    cushions = [make_box([width, width, sample_log_uniform(rng, 0.02, 0.09)], [0, 0, height])]
    if rng.random() < 0.3:
        column = make_box([0.05, 0.05, height - 0.05], [0, 0, 0.05])
        frame += [column, make_box([0.06, leg, back], [0, half, height])]
        leg_mesh = make_box([0.3, 0.04, 0.05], [0.15, 0, 0.02])
        rotations = [make_rotation("z", 72 * arm) for arm in range(5)]
        frame += [meshes.transform_mesh(leg_mesh, rotation=rotation) for rotation in rotations]
        backrest = make_blob_mesh(rng, np.array([width, 0.09, back]))
        cushions.append(meshes.transform_mesh(backrest, [0, half - 0.03, height + 0.15 + back / 2]))
    else:
        frame += [
            make_box([leg, leg, height], [x, y, 0]) for x in (-half, half) for y in (-half, half)
        ]
        if rng.random() < 0.9:
            frame += [make_box([leg, leg, back], [x, half, height]) for x in (-half, half)]
            slats = int(rng.integers(1, 5))
            spacing = back * 0.75 / slats
            for slat in range(slats):
                group = sample_item(rng, [frame, cushions] if slats == 1 else [frame])
                origin = [0, half, height + back - (slat + 0.7) * spacing]
                group.append(make_box([width, 0.025, 0.7 * spacing], origin))
    texture = sample_item(rng, [textures.make_wood(rng), make_solid(sample_colour(rng, 0.2))])
    upholstery = sample_item(rng, [texture, sample_material(rng, assets)])
    groups = (frame, texture), (cushions, upholstery)
    return [meshes.Part(np.concatenate(group), material) for group, material in groups]
