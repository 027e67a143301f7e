"""Made-up clicks with enough structure, and enough rows, for a model to learn weights from."""

import numpy as np

import nearkin as nk

N_ITEMS, N_TASTES = 160, 8
ITEM_INFO = {item: {"kind": f"k{item % N_TASTES}", "shelf": f"s{item // 23}"} for item in range(N_ITEMS)}


def clicks(n_users=300, seed=0):
    """Each user mostly clicks the items of one taste. A few items draw clicks from everyone."""
    random, items = np.random.default_rng(seed), np.arange(N_ITEMS)
    appeal = np.where(items % N_TASTES == np.arange(n_users)[:, None] % N_TASTES, 0.45, 0.01)
    appeal[:, :10] += 0.4
    return list(map(tuple, np.argwhere(random.random(appeal.shape) < appeal).tolist()))


def ndcg(model, train, test):
    return nk.evaluate(model, train, test)["ndcg"]
