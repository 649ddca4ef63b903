"""The method ``multiview-infonce``."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from crlbench import About, Encoder, NotApplicable, Views
from crlbench_plugins._shared.kinds import require_table
from crlbench_plugins._shared.parameters import Count, Device, Positive

# There is a term for every set of views.
_MOST_VIEWS = 8
# The networks' widths grow with the columns, and their cost with the square of that.
_MOST_COLUMNS = 100
_FEWEST_EVENTS = 10


@dataclass(frozen=True, kw_only=True)
class MultiviewInfoNCE:
    """Encoders whose shared columns agree on the views of one event, and differ between events.

    Attributes:
        steps: Each is on one batch of events.
        batch_size: Events in each step.
        learning_rate: Of Adam. It falls to 0 along half a cosine.
        width: Units in each of the four inner layers, for each column of a view. The two outer ones have 10.
        device: Where the networks are trained.
    """

    steps: Count = 8000
    batch_size: Annotated[int, Ge(2)] = 512
    learning_rate: Positive = 1e-3
    width: Count = 20
    device: Device = "cpu"

    about: ClassVar[About] = About(
        takes=(Views,),
        assumes=(
            "Tables, injective mixings, and latents that several views share exactly. It finds each shared block, "
            "not its single latents. Unless it is told which latents each view sees, it takes the d latents to be "
            "shared by all views."
        ),
        cite=(
            'von Kügelgen, Sharma, Gresele, Brendel, Schölkopf, Besserve and Locatello, "Self-Supervised Learning with '
            'Data Augmentations Provably Isolates Content from Style", NeurIPS 2021, arXiv:2106.04619. Yao, Xu, '
            'Lachapelle, Magliacane, Taslakian, Martius, von Kügelgen and Locatello, "Multi-View Causal Representation '
            'Learning with Partial Observability", ICLR 2024, arXiv:2311.04056.'
        ),
        code="https://github.com/CausalLearningAI/multiview-crl",
        departures=(
            "The authors take 100,000 steps at a level rate of 0.0001, on fresh batches of 4,096 to 6,144 events, with "
            "`width=50`, which takes days on one core. Ours is the size that did best in a few minutes. The other "
            "events are those of the same batch, the columns are standardised, and the weights that are kept are "
            "those with the least loss on held-back events."
        ),
        score_departure=(
            "It has narrower networks than the authors', and sees about a hundredth as many events, so it "
            "understates their method."
        ),
        on_request=True,
        preload=("crlbench_plugins.multiview_infonce.model",),
    )

    def fit(self, data: Views, rng: np.random.Generator) -> Encoder:
        """The encoder of view 0."""
        require_table(data)
        if len(data) > _MOST_VIEWS or max(rows[0].size for rows in data.stored) > _MOST_COLUMNS:
            raise NotApplicable(f"handles at most {_MOST_VIEWS} views of {_MOST_COLUMNS} columns")
        if data.counts[0] < _FEWEST_EVENTS:
            raise NotApplicable(f"needs {_FEWEST_EVENTS} events, and there are {data.counts[0]}")
        if data.sees is None and data.same_mixing and data.latent_dim == data.observed_dim:
            raise NotApplicable(
                "finds what the views share, and if all the latents were shared they would be equal"
            )
        sees = np.ones((len(data), data.latent_dim), dtype=bool) if data.sees is None else data.sees
        if not (sees[0] & sees[1:]).any():
            raise NotApplicable("needs a latent that view 0 shares with another")

        from crlbench_plugins.multiview_infonce.model import fit_encoders

        return fit_encoders(data, sees, self, rng)
