"""The heads of each kind of run, by the name that `--head` takes."""

from photoviews.heads.base import Head
from photoviews.heads.classifier import ProbeHead, SoftmaxHead
from photoviews.heads.fewshot import FewShotHead, LinearProbe, Siamese
from photoviews.heads.linear import LinearHead
from photoviews.heads.sps_mvg import HybridHead, MvgHead

HEADS: dict[str, dict[str, type[Head]]] = {
    "series": {"hybrid": HybridHead, "mvg": MvgHead, "linear": LinearHead},
    "style": {"probe": ProbeHead, "softmax": SoftmaxHead},
    "fewshot": {"means": FewShotHead, "probe": LinearProbe, "siamese": Siamese},
}
