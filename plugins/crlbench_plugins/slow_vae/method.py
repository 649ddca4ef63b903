"""The method ``slow-vae``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Sequences
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive


@dataclass(frozen=True, kw_only=True)
class SlowVAE:
    """A VAE whose latents change from step to step by Laplace noise, so that few change much at a time.

    Attributes:
        steps: Each is on one batch of pairs of neighbouring steps.
        batch_size: Pairs in each step.
        learning_rate: Of AdamW.
        beta: The weight of the KL term to the standard normal.
        gamma: The weight of the KL term to the transition.
        rate: λ, that of the Laplace noise.
        error_weight: That of the squared error of the standardised columns.
        hidden: The width of both networks.
        device: Where the networks are trained.
    """

    steps: Count = 30_000
    batch_size: Count = 64
    learning_rate: Positive = 1e-4
    beta: Positive = 1.0
    gamma: Positive = 10.0
    rate: Positive = 6.0
    error_weight: Positive = 100.0
    hidden: Count = 128
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Sequences,),
        assumes=(
            "A table, an injective mixing, and independent Gaussian latents whose changes are independent and "
            "sparse. No latent may act on another."
        ),
        cite=(
            'Klindt, Schott, Sharma, Ustyuzhaninov, Brendel, Bethge and Paiton, "Towards Nonlinear Disentanglement '
            'in Natural Data with Temporal Sparse Coding", ICLR 2021, arXiv:2007.10930.'
        ),
        code="https://github.com/bethgelab/slow_disentanglement",
        departures=(
            "The paper has images, a Bernoulli decoder and 300,000 steps. A table gets the networks of `tdrl` and a "
            "squared error. That is weighted up, to count against the KL terms as the "
            "thousands of pixels of an image do. The weights that are kept are those with the least loss on held-back "
            "pairs."
        ),
        score_departure=(
            "It has our networks and weight of the error for tables, and takes fewer steps than the authors'."
        ),
        on_request=True,
        preload=("crlbench_plugins.slow_vae.model",),
    )

    def fit(self, data: Sequences, rng: np.random.Generator) -> Encoder:
        """The posterior mean."""
        require_table(data)

        from crlbench_plugins.slow_vae.model import fit_slow_vae

        return fit_slow_vae(data, self, rng)
