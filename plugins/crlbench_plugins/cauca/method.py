"""The method ``cauca``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Environments, NotApplicable
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive


@dataclass(frozen=True, kw_only=True)
class CauCA:
    """A normalising flow onto a linear Gaussian SCM whose graph and targets are known.

    Attributes:
        starts: How many trainings to make. The one with the best likelihood on held-back rows is kept.
        steps: Of each.
        batch_size: Rows in each step.
        learning_rate: Of Adam. It falls to 0 along half a cosine.
        layers: Autoregressive splines, each after a linear map.
        blocks: Residual blocks in the network of each spline.
        hidden: Their width.
        device: Where the flow is trained.
    """

    starts: Count = 3
    steps: Count = 3000
    batch_size: Count = 512
    learning_rate: Positive = 5e-3
    layers: Count = 6
    blocks: Count = 1
    hidden: Count = 64
    device: Device = "cpu"

    about: ClassVar[About] = About(
        assumes=(
            "A table with one column for each latent, a smooth invertible mixing, and a linear Gaussian SCM. The graph "
            "and the targets are revealed, and the interventions are hard and leave their targets random."
        ),
        cite=(
            'Liang, Kekić, von Kügelgen, Buchholz, Besserve, Gresele and Schölkopf, "Causal Component Analysis", '
            "NeurIPS 2023, arXiv:2305.17225."
        ),
        code="https://github.com/akekic/causal-component-analysis",
        departures=(
            "The authors have `layers=12,blocks=3,hidden=128`, and take 29,000 steps of 4,096 rows at a rate of "
            "0.0005, which lasts hours on a GPU. Ours is the size with the best held-back likelihood in a short "
            "training. The columns are standardised, and each start keeps its best weights, not its last. Their code "
            "also learns a factor on each latent's noise, which it means to hold constant. Ours holds it."
        ),
        score_departure=(
            "It has a smaller flow than the authors', and sees about a hundredth as many rows, so it understates "
            "their method."
        ),
        on_request=True,
        preload=("crlbench_plugins.cauca.model",),
    )

    def fit(self, data: Environments, rng: np.random.Generator) -> Encoder:
        """The flow."""
        require_table(data)
        if data.graph is None or data.targets is None:
            raise NotApplicable("needs the graph and the targets to be revealed")
        if data.observed_dim != data.latent_dim:
            raise NotApplicable(
                f"needs a column for each of the {data.latent_dim} latents, not {data.observed_dim} columns"
            )

        from crlbench_plugins.cauca.model import fit_cauca

        return fit_cauca(data, data.graph, data.targets, self, rng)
