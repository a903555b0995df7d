import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from torch.func import functional_call

from semikernel.neural import AverageBlock, ConvBlock, FourierMap, MaxoutBlock, conv_front_end
from semikernel.neural.inputs import augment_images

POOLS = {
    AverageBlock: lambda z, block: np.mean(z, axis=0),
    MaxoutBlock: lambda z, block: np.max(z, axis=0),
    ConvBlock: lambda z, block: sum(r * z_k for r, z_k in zip(block["mixing"], z, strict=True)),
}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_block(kind, pieces):
    block = kind(5, width=4, pieces=pieces, rank=6, gamma=0.3).double()
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter)
    return block


@pytest.mark.parametrize("pieces", [1, 2, 3])
@pytest.mark.parametrize("kind", POOLS)
def test_block_equals_its_formula(kind, pieces):
    block, h = random_block(kind, pieces), torch.randn(7, 5, dtype=torch.float64)
    state = {name: value.numpy() for name, value in block.state_dict().items()}
    maps = zip(*(np.split(state[f"affine.{n}"], pieces) for n in ("weight", "bias")), strict=True)
    pooled = POOLS[kind]([h.numpy() @ V.T + b for V, b in maps], state)
    expected = np.cos(pooled @ state["fourier.frequencies"].T + state["fourier.phases"])
    assert_allclose(block(h).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("kind", POOLS)
def test_gradients_equal_finite_differences(kind):
    block = random_block(kind, pieces=3)
    names, weights = zip(*block.named_parameters(), strict=True)
    h = torch.randn(3, 5, dtype=torch.float64, requires_grad=True)
    call = lambda h, *w: functional_call(block, dict(zip(names, w, strict=True)), h)  # noqa: E731
    assert torch.autograd.gradcheck(call, (h, *weights))


def test_fourier_map_approaches_the_rbf_kernel():
    z = torch.randn(40, 3)
    for rank in (100, 1600, 25_600):
        features = FourierMap(3, rank, gamma=0.4)(z)
        error = (features @ features.T).numpy() - rbf_kernel(z, gamma=0.4)
        assert np.sqrt(np.mean(error**2)) < 1.5 / np.sqrt(rank)


def test_blocks_train_in_a_plain_network_and_keep_their_draw():
    network = torch.nn.Sequential(MaxoutBlock(2, rank=32), torch.nn.Linear(32, 1))
    frequencies = network[0].fourier.frequencies.clone()
    x = torch.randn(4, 25, 2)  # any leading dimensions, as for `Linear`
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        loss = (network(x) - x.prod(-1, keepdim=True)).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 0.05
    assert torch.equal(network[0].fourier.frequencies, frequencies)


@pytest.mark.parametrize(
    ("shape", "channels", "features"),
    [
        ((1, 28, 28), (4, 4, 8, 16), 16 * 4 * 4),
        ((3, 200, 50), (4, 8), 8 * 4 * 4),
        ((1, 2, 1), (4, 8), 8 * 2),
    ],
)
def test_front_end_has_few_outputs_at_any_image_size(shape, channels, features):
    assert conv_front_end(shape, channels)(torch.zeros(2, *shape)).shape == (2, features)


@pytest.mark.parametrize(("mirror", "columns"), [(False, {4, 5, 6}), (True, {2, 3, 4, 5, 6, 7})])
def test_distortion_moves_a_dot_by_a_tenth_of_the_image(mirror, columns):
    images = torch.zeros(300, 2, 20, 10)
    images[:, 1, 10, 6 if mirror else 5] = 1
    each, channel, row, column = augment_images(images, mirror).nonzero().T.tolist()
    assert each == list(range(300))
    assert (set(channel), set(row), set(column)) == ({1}, {8, 9, 10, 11, 12}, columns)
