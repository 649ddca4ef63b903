"""The generators of the suite ``nonlinear``, against geometry, torch and the laws that they should follow."""

import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

import crlbench
from crlbench._data.draw import Draw
from crlbench._data.illustration import illustration
from crlbench._data.images import Balls, Shapes
from crlbench._data.neural_mixers import OrthonormalNetwork, PoissonNetwork, WideNetwork
from crlbench._data.scms import Sine
from crlbench._data.screens import Screen
from crlbench._registry.catalogue import Catalogue
from crlbench._tasks.loading import load_task


@pytest.fixture
def rng():
    return np.random.default_rng(100)


def centroid(weights):
    """Right of and above the middle, in widths."""
    places = (np.arange(64) + 0.5) / 64 - 0.5
    return np.array([weights.sum(axis=0) @ places, -weights.sum(axis=1) @ places]) / weights.sum()


def test_a_ball_has_its_colour_area_and_place(rng):
    z = np.array([[0.21, -0.3, -0.25, 0.11]])
    images = Balls().draw(4, rng)(z, rng)
    assert (images.shape, images.dtype) == ((1, 64, 64, 3), np.uint8)
    for colour, place in zip([(2, 156, 154), (222, 100, 100)], z.reshape(2, 2), strict=True):
        np.testing.assert_allclose(centroid((images[0] == colour).all(axis=2)), place, atol=0.5 / 64)
    assert (255 - images[0, 32:, :, 0]).sum() / 253 == pytest.approx(25 * np.pi, rel=0.02)


def test_a_ball_in_a_corner_is_cut_off_and_does_not_wrap_around(rng):
    image = Balls().draw(2, rng)(np.array([[0.499, 0.499]]), rng)[0]
    rows, columns = np.nonzero((image < 255).any(axis=2))
    assert (rows.max(), columns.min()) == (5, 58)


def test_the_shapes_have_one_area_and_lie_between_pixels(rng):
    places = np.array([[-0.253, 0.247], [0.259, 0.251], [0.004, -0.246]])
    images = Shapes().draw(6, rng)(np.tile(places.ravel(), (50, 1)), rng)[..., 0].astype(float)
    low, high = images.min(axis=(1, 2)), images.max(axis=(1, 2))
    assert low.max() <= 102 and high.min() >= 153 and min(low.std(), high.std()) > 20
    cover = (images[0] - low[0]) / (high[0] - low[0])
    for place, part in zip(places, (np.s_[:32, :32], np.s_[:32, 32:], np.s_[32:]), strict=True):
        alone = np.zeros_like(cover)
        alone[part] = cover[part]
        assert alone.sum() == pytest.approx(36 * np.pi, rel=0.02)
        np.testing.assert_allclose(centroid(alone), place, atol=0.1 / 64)


def test_rows_outside_the_image_are_refused(rng):
    assert Balls().draw(2, rng).keeps(np.array([[0.49, -0.49], [0.0, 0.5], [-0.6, 0]])).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("mixer", "latents", "message"),
    [
        (Balls(), 3, "even number"),
        (Balls(), 12, "up to 10"),
        (Shapes(), 4, "needs 6 latents"),
        (OrthonormalNetwork(widths=(8, 6)), 4, "must not fall"),
        (PoissonNetwork(), 41, "must not fall"),
        (WideNetwork(widths=(3, 9)), 4, "must not fall"),
    ],
)
def test_a_mixer_says_why_it_does_not_suit(mixer, latents, message, rng):
    with pytest.raises(ValueError, match=message):
        mixer.draw(latents, rng)


@pytest.mark.parametrize("activation", ["leaky-relu", "tanh"])
def test_an_orthonormal_network_is_nonlinear_and_loses_no_direction(activation, rng):
    mix, z = OrthonormalNetwork(activation=activation).draw(5, rng), rng.standard_normal((2000, 5))
    jacobians = np.stack([(mix(z + 1e-6 * step) - mix(z)) / 1e-6 for step in np.eye(5)], axis=1)
    assert np.linalg.svd(jacobians, compute_uv=False).min() > 1e-4
    assert np.linalg.matrix_rank(mix(z)) == 10
    assert 0.5 < np.square(mix(z)).mean() < 2


def test_the_wide_network_is_distributed_as_a_new_torch_network(rng):
    z = rng.standard_normal((200, 4))
    ours = WideNetwork(widths=(256, 256, 400)).draw(4, rng)(z)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        linear, leaky = torch.nn.Linear, torch.nn.LeakyReLU(0.2)
        network = torch.nn.Sequential(linear(4, 256), leaky, linear(256, 256), leaky, linear(256, 400))
        theirs = network(torch.tensor(z).float()).numpy()
    assert ours.std(axis=0).mean() == pytest.approx(theirs.std(axis=0).mean(), rel=0.15)
    assert ours.mean(axis=0).std() == pytest.approx(theirs.mean(axis=0).std(), rel=0.2)


def test_counts_are_poisson_with_the_stated_mean_and_spread(rng):
    count = PoissonNetwork(widths=(8, 20), mean_count=500, pilot_shift=0).draw(4, rng)
    counts = count(rng.standard_normal((20_000, 4)), rng)
    assert counts.dtype.kind == "i"
    np.testing.assert_allclose(counts.mean(axis=0), 500, rtol=0.15)
    assert 0.7 < np.log1p(counts).var(axis=0).mean() ** 0.5 < 1.05
    repeats = count(np.ones((5000, 4)), rng)
    np.testing.assert_allclose(repeats.var(axis=0), repeats.mean(axis=0), rtol=0.1)


def test_a_screen_draws_its_targets_with_replacement(rng):
    sizes = Screen(environments=1000).draw(4, rng).sum(axis=1)
    assert set(sizes) == {1, 2, 3}
    assert sizes.mean() == pytest.approx(np.mean([4 * (1 - 0.75**k) for k in (1, 2, 3)]), abs=0.07)


def test_the_sine_model_has_unit_variances_and_bounded_effects(rng):
    equations, z = Sine().draw(5, rng, rng), np.zeros((20_000, 5))
    for node, equation in enumerate(equations):
        z[:, node] = equation.effect(z[:, equation.parents]) + equation.noise(rng, len(z))
    np.testing.assert_allclose(z.std(axis=0), 1, rtol=0.04)
    assert 0.2 < np.abs(equations[1].effect(np.linspace(-100, 100, 1000)[:, None])).max() < 2


@pytest.mark.parametrize(
    ("task", "environments", "shape"),
    [
        ("mlp-wide-d10", 10, (100,)),
        ("mlp-square-d5", 5, (5,)),
        ("mlp-narrow-d5", 5, (20,)),
        ("mlp-deep-d5", 5, (20,)),
        ("mlp-multinode-d8", 6, (32,)),
        ("mlp-nonlinear-scm-d5", 5, (20,)),
        ("balls-d4", 4, (64, 64, 3)),
        ("shapes-d6", 6, (64, 64, 1)),
        ("counts-d15", 100, (100,)),
    ],
)
def test_each_task_draws_what_it_describes(task, environments, shape):
    dataset = crlbench.make_dataset(task, 100, {"samples": 8})
    assert (len(dataset.train), dataset.train.sample_shape) == (environments, shape)
    assert dataset.targets.any(axis=0).all()
    if len(shape) == 3:
        assert dataset.train.stored[0].dtype == np.uint8
        assert np.abs(np.concatenate(dataset.train_latents)).max() < 0.5


@pytest.mark.parametrize("task", ["balls-d4", "shapes-d6"])
def test_the_raw_row_holds_a_sheet_of_the_held_out_images(task):
    draw = Draw(load_task(task, Catalogue(), {"samples": 12}).points[0], 100)
    sheet = np.array(Image.open(io.BytesIO(base64.b64decode(illustration(draw.test)["images"]))))
    assert sheet.shape[:2] == (66 * len(draw.test.counts), 66 * 3)
    np.testing.assert_array_equal(sheet[67:131, 133:197], draw.test.rows[5].squeeze())


def test_segments_differ_only_in_the_variances_of_independent_latents():
    made = crlbench.make_dataset("segments-d5", 100)
    assert [z.shape for z in made.train_latents] == [(1000, 5)] * 40
    variances = np.array([z.var(axis=0) for z in made.train_latents])
    assert 0.2 < variances.min() < 1 and 8 < variances.max() < 10.5
    scaled = np.concatenate([z / z.std(axis=0) for z in made.train_latents])
    assert np.abs(scaled.T @ scaled / len(scaled) - np.eye(5)).max() < 0.02
