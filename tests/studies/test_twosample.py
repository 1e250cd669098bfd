import numpy as np
import polars as pl
import pytest

from surestat import InputError
from surestat.studies import reproduce
from surestat.studies.twosample._alternatives import handwritten_digits
from surestat.studies.twosample._images import load_images

DIGITS = np.arange(30) % 10


@pytest.fixture
def mnist(tmp_path):
    """Images whose top left block of 4 by 4 pixels has the digit as its mean."""
    pixels = np.zeros((30, 28, 28), np.uint8)
    pixels[:, 1, 3] = 16 * DIGITS
    np.savez(tmp_path / "mnist.npz", x_train=pixels, y_train=DIGITS)
    table = pl.DataFrame(pixels.reshape(30, -1)).with_columns(Label=DIGITS)
    table.write_parquet(tmp_path / "mnist.parquet")
    return tmp_path / "mnist.npz"


@pytest.mark.parametrize("suffix", [".npz", ".parquet"])
def test_mnist_is_averaged_down(mnist, suffix):
    pixels, digits = load_images(mnist.with_suffix(suffix))
    assert pixels.shape == (30, 49)
    assert pixels[:, 0].tolist() == digits.tolist() == DIGITS.tolist()
    assert not pixels[:, 1:].any()


def test_the_hard_alternative_lacks_only_eights(mnist):
    x, y = handwritten_digits(mnist).alternatives[-1].draw(300, np.random.default_rng(0))
    assert set(x[:, 0]) - set(y[:, 0]) == {8}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.zeros((30, 784))}, "x_train"),
        ({"x_train": np.zeros((30, 64)), "y_train": DIGITS}, "784 numbers"),
        ({"x_train": np.zeros((30, 784)), "y_train": DIGITS % 5}, "digits 0 to 9"),
    ],
)
def test_a_file_that_is_not_mnist_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(InputError, match=message):
        reproduce("twosample", mnist=tmp_path / "other.npz")
