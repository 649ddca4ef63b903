"""The method ``pcl``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Sequences
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive


@dataclass(frozen=True, kw_only=True)
class PCL:
    """Learns the features from which, one at a time, a step's own past can be told from another's.

    Attributes:
        steps: Each is on one batch of windows.
        batch_size: Windows in each step, each with a permuted twin.
        learning_rate: Of Adam.
        deviation: What each column is scaled to. On smaller inputs the features tend to collapse into one.
        encoder_width: Of its four hidden layers.
        hidden: The width of each latent's scoring network.
        device: Where the networks are trained.
    """

    steps: Count = 20_000
    batch_size: Count = 32
    learning_rate: Positive = 1e-3
    deviation: Positive = 4.0
    encoder_width: Count = 128
    hidden: Count = 128
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Sequences,),
        assumes=(
            "A table, an invertible mixing, and stationary latents that are independent of each other as whole "
            "series. Each depends on its own past, and not in a Gaussian way. No latent may act on another."
        ),
        cite=(
            'Hyvärinen and Morioka, "Nonlinear ICA of Temporally Dependent Stationary Sources", AISTATS 2017, '
            "https://proceedings.mlr.press/v54/hyvarinen17a.html. The "
            "networks and the settings are those with which Yao et al. 2022 (arXiv:2210.13647) run it."
        ),
        code="https://github.com/weirayao/tdrl",
        departures=(
            "Yao et al. train for 50 epochs, which are 155,000 steps on their stationary data. Their encoder is only "
            "as wide as the data, and ours is wider, since that scores better. The columns are centred and scaled, and "
            "the weights that are kept are those with the least loss on held-back windows."
        ),
        score_departure="It has the networks of Yao et al. 2022 with a wider encoder, scaled columns and fewer steps.",
        on_request=True,
        preload=("crlbench_plugins.pcl.model",),
    )

    def fit(self, data: Sequences, rng: np.random.Generator) -> Encoder:
        require_table(data)

        from crlbench_plugins.pcl.model import fit_pcl

        return fit_pcl(data, self, rng)
