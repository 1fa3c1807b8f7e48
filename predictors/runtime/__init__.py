"""What a trained predictor needs to load and forecast.

It lies below the block library, which runs predictors. Training lies above, since it fits blocks.
"""

from deadtime.predictors.runtime.adaptation import AdaptiveLaw
from deadtime.predictors.runtime.feedforward import FeedforwardStream, WatchedForecasts
from deadtime.predictors.runtime.predictor import Forecaster, Predictor, Stream
from deadtime.predictors.runtime.record import FAILED_READING, sensor_series, true_series
from deadtime.predictors.runtime.storage import SHIPPED_FOLDER, load_predictor

__all__ = [
    "FAILED_READING",
    "SHIPPED_FOLDER",
    "AdaptiveLaw",
    "FeedforwardStream",
    "Forecaster",
    "Predictor",
    "Stream",
    "WatchedForecasts",
    "load_predictor",
    "sensor_series",
    "true_series",
]
