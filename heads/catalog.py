"""The heads of each kind of run, by the name that `--head` takes."""

from photoviews.heads.base import Head
from photoviews.heads.classifier import ProbeHead, SoftmaxHead
from photoviews.heads.fewshot import FewShotHead, LinearProbe, Siamese
from photoviews.heads.linear import LinearHead, RidgeHead
from photoviews.heads.pac_net import PacNet
from photoviews.heads.panet import PaNet
from photoviews.heads.scoring_mvg import ScoringMvg
from photoviews.heads.sps_mvg import HybridHead, MvgHead

HEADS: dict[str, dict[str, type[Head]]] = {
    "series": {"mvg": MvgHead, "hybrid": HybridHead, "linear": LinearHead, "pacnet": PacNet, "panet": PaNet},
    "score": {"mvg": ScoringMvg, "linear": RidgeHead},
    "style": {"probe": ProbeHead, "softmax": SoftmaxHead},
    "fewshot": {"means": FewShotHead, "probe": LinearProbe, "siamese": Siamese},
}
