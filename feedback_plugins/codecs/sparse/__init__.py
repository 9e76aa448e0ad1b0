"""Classical baselines that rely on G being sparse. None of them needs training, apart from a quantiser's."""

from feedback_plugins.codecs.sparse.sensing import Lasso, Omp, TotalVariation
from feedback_plugins.codecs.sparse.top_k import TopK

__all__ = ["Lasso", "Omp", "TopK", "TotalVariation"]
