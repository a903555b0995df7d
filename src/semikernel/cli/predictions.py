from typing import Any

from semikernel.workflow import predictions


class PredictionColumns(predictions.PredictionColumns):
    def __init__(self, target: str, classes: Any, options: Any) -> None:
        super().__init__(target, classes, **vars(options))

    def describe(self, summary: Any) -> None:
        summary.add_predictions(self)
