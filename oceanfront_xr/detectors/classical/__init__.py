"""The classical detectors, and the change from lines to zones and back."""

from oceanfront_xr.detectors.classical.belkin_oreilly import BelkinOReilly
from oceanfront_xr.detectors.classical.canny import Canny
from oceanfront_xr.detectors.classical.cayula_cornillon import CayulaCornillon
from oceanfront_xr.detectors.classical.detector import Detector
from oceanfront_xr.detectors.classical.heterogeneity import Heterogeneity

DETECTORS: dict[str, type[Detector]] = {
    "belkin-oreilly": BelkinOReilly,
    "cayula-cornillon": CayulaCornillon,
    "canny": Canny,
    "heterogeneity": Heterogeneity,
}
