"""Arrays, or callbacks that give arrays, to solutions. Nothing here knows of formulas or tables."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
EPSILON = float(np.finfo(np.float64).eps)
