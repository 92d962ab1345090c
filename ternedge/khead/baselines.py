"""What REINFORCE subtracts from a reward: a moving average, for all states or for each cluster of them."""

import torch
from torch import Tensor

DECAY = 0.95


class RewardBaseline:
    """One moving average of the reward for each of the `centres` [clusters, d]; with none, one for all."""

    def __init__(self, centres: Tensor | None = None) -> None:
        self.centres = centres
        self.averages = torch.full((1 if centres is None else len(centres),), torch.nan)

    @classmethod
    def clustered(cls, states: Tensor, clusters: int, seed: int = 0) -> "RewardBaseline":
        """Centres from k-means on `states` [n, d]."""
        from sklearn.cluster import MiniBatchKMeans

        if clusters == 1:
            return cls()
        means = MiniBatchKMeans(min(clusters, len(states)), n_init=3, random_state=seed)
        return cls(torch.from_numpy(means.fit(states.cpu().numpy()).cluster_centers_))

    def step(self, states: Tensor, rewards: Tensor) -> Tensor:
        """The baseline [n] of each state, from earlier batches; then this batch joins the averages.

        A cluster's first batch is its own baseline, so that a constant added to the rewards changes nothing.
        """
        if self.centres is None:
            cluster = torch.zeros(len(states), dtype=torch.long)
        else:
            cluster = torch.cdist(states, self.centres.to(states)).argmin(1).cpu()
        means = self.averages.scatter_reduce(0, cluster, rewards.cpu(), "mean", include_self=False)
        before = torch.where(self.averages.isnan(), means, self.averages)
        self.averages = before.lerp(means, 1 - DECAY)
        return before[cluster].to(rewards)
