"""The method ``tdrl``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Sequences
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive


@dataclass(frozen=True, kw_only=True)
class TDRL:
    """A VAE whose prior learns the inverse of each latent's transition, so that the noise terms are independent.

    Attributes:
        steps: Each is on one batch of windows.
        batch_size: Windows in each step.
        learning_rate: By default the authors': 0.001, or 0.0005 if there are regimes.
        beta: The weight of the earlier steps' KL term. By default 0.003, or 0.002 if there are regimes.
        gamma: The weight of the last step's KL term. By default 0.01, or 0.02 if there are regimes.
        deviation: What each column is scaled to. The authors' data have about 0.5, and β and γ depend on it.
        hidden: The width of every network.
        device: Where the networks are trained.
    """

    steps: Count = 50_000
    batch_size: Count = 64
    learning_rate: Positive | None = None
    beta: Positive | None = None
    gamma: Positive | None = None
    deviation: Positive = 0.5
    hidden: Count = 128
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Sequences,),
        assumes=(
            "A table, an invertible mixing, and latents that are independent given the past and the regime. The past "
            "or the regime must change their noise enough: Gaussian noise of one size identifies nothing."
        ),
        cite='Yao, Chen and Zhang, "Temporally Disentangled Representation Learning", NeurIPS 2022, arXiv:2210.13647.',
        code="https://github.com/weirayao/tdrl",
        departures=(
            "The authors' published weights are from step 77,342. They keep the weights whose MCC against the truth "
            "is best, and we those with the least loss on held-back windows. The columns are centred and scaled. "
            "Regimes change the dynamics only: the paper's model of changes in the mixing is left out."
        ),
        score_departure=(
            "It scales the columns and takes fewer steps than the authors', and its weights are "
            "chosen without the truth."
        ),
        on_request=True,
        preload=("crlbench_plugins.tdrl.model",),
    )

    def fit(self, data: Sequences, rng: np.random.Generator) -> Encoder:
        """The posterior mean."""
        require_table(data)

        from crlbench_plugins.tdrl.model import fit_tdrl

        return fit_tdrl(data, self, rng)
