"""The method ``ilcm``."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crlbench import About, Encoder, Views
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive
from crlbench_plugins._shared.windows import as_sequences


@dataclass(frozen=True, kw_only=True)
class ILCM:
    """A VAE whose code is the SCM's noise terms, of which an intervention changes one. It learns no graph.

    Attributes:
        steps: In all phases, which keep their shares.
        batch_size: Pairs in each step.
        learning_rate: Of Adam, at the start of each third of the training.
        hidden: The width of the two hidden layers of every network.
        device: Where the networks are trained.
    """

    steps: Count = 45_000
    batch_size: Count = 64
    learning_rate: Positive = 1e-3
    hidden: Count = 64
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Views,),
        assumes=(
            "Pairs of rows of a table, before and after a perfect intervention on at most one unknown latent, in "
            "which every other noise term is kept. The mixing is injective, and nothing else shapes a row."
        ),
        cite=(
            'Brehmer, de Haan, Lippe and Cohen, "Weakly supervised causal representation learning", NeurIPS 2022, '
            "arXiv:2203.16437."
        ),
        code="https://github.com/Qualcomm-AI-research/weakly-supervised-causal-representation-learning",
        departures=(
            "The networks, the loss and the phases are those of the authors' scaling experiment, which has "
            "`steps=140000,learning_rate=0.0003`. The columns are centred and scaled to a deviation of 3, about "
            "that of the authors' data. Their second step, which finds a graph, is left out."
        ),
        score_departure="It takes a third of the authors' steps, at three times their rate.",
        on_request=True,
        preload=("crlbench_plugins.ilcm.fitting",),
    )

    def fit(self, data: Views, rng: np.random.Generator) -> Encoder:
        """The causal variables: the solution functions at the posterior mean of the noise terms."""
        require_table(data)
        pairs = as_sequences(data)

        from crlbench_plugins.ilcm.fitting import fit_ilcm

        return fit_ilcm(pairs, self, rng)
