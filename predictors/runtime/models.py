"""The catalogue of models, simplest first, and the shapes of their weights."""

from typing import NamedTuple

from deadtime.errors import DeadtimeError

KERNELS = (32, 64)
KERNEL_SIZE = 3
UNITS = 32
KAN_WIDTH = 8
KAN_BASES = 9  # eight cubic B-splines and one SiLU on each edge
MAX_WINDOW = 1000
KERAS = "keras"  # the name under which a user's own model is kept


class Model(NamedTuple):
    label: str
    physics: bool | None  # None: used when the record has an inlet
    architecture: str  # "fixed", "ridge", "kan", "recurrent" or KERAS
    convolutions: str | None = None  # they run along "time", or across one sample's "features"
    attention: bool = False

    @property
    def closed_form(self) -> bool:
        """Whether it is linear, and is trained at once with no seed and no TensorFlow."""
        return self.architecture in ("fixed", "ridge")


MODELS = {
    "hold-value": Model("Hold last value", False, "fixed"),
    "physical": Model("Pure physical", True, "fixed"),
    "hold-residual": Model("Hold last residual", True, "fixed"),
    "ridge": Model("Ridge", None, "ridge"),
    "lstm": Model("LSTM", False, "recurrent"),
    "physical-lstm": Model("Physical-LSTM", True, "recurrent"),
    "kan": Model("KAN", None, "kan"),
    "cnn-lstm": Model("CNN-LSTM", False, "recurrent", "time"),
    "physics-cnn-lstm": Model("Physics-CNN-LSTM", True, "recurrent", "time"),
    "cnn-lstm-attention": Model("CNN-LSTM-Attention", False, "recurrent", "time", attention=True),
    "time-distributed": Model("TimeDistributed CNN-LSTM", None, "recurrent", "features"),
}
_OWN = Model("Keras model", None, KERAS)


def describe(name: str) -> Model:
    if name != KERAS and name not in MODELS:
        raise DeadtimeError(f"There is no model {name!r}. Choose from: {', '.join(MODELS)}.")
    return MODELS.get(name, _OWN)


def reach(model: Model) -> int:
    """How many samples feed one step of the LSTM."""
    return 1 + (model.convolutions == "time") * len(KERNELS) * (KERNEL_SIZE - 1)


def weight_shapes(model: Model, window: int, features: int) -> list[tuple[int, ...]]:
    """In Keras's order. The last two are always the linear readout and its bias."""
    shapes: list[tuple[int, ...]] = []
    width = window * features
    if model.architecture == "kan":
        shapes = [(width * KAN_BASES, KAN_WIDTH), (KAN_WIDTH,)]
        width = KAN_WIDTH * KAN_BASES
    elif model.architecture == "recurrent":
        positions, channels = (features, 1) if model.convolutions == "features" else (1, features)
        for kernels in KERNELS if model.convolutions else ():
            shapes += [(KERNEL_SIZE, channels, kernels), (kernels,)]
            channels = kernels
        shapes += [(positions * channels, 4 * UNITS), (UNITS, 4 * UNITS), (4 * UNITS,)]
        shapes += [(UNITS, UNITS), (UNITS,), (UNITS, 1)] * model.attention
        width = UNITS
    return [*shapes, (width, 1), (1,)]
