"""The primitives, a file for each family. Others use the names here, which each file lists in its `__all__`."""

from fxnn.graph.primitives.activations import *
from fxnn.graph.primitives.base import Primitive as Primitive
from fxnn.graph.primitives.conversions import *
from fxnn.graph.primitives.elementwise import *
from fxnn.graph.primitives.memories import *
from fxnn.graph.primitives.movement import *
from fxnn.graph.primitives.products import *
from fxnn.graph.primitives.reductions import *
from fxnn.graph.primitives.rescaling import *
from fxnn.graph.primitives.shift_add import *
from fxnn.graph.primitives.spectra import *
from fxnn.graph.primitives.staircases import *
from fxnn.graph.primitives.voting import *

PRIMITIVES = tuple(each for each in Primitive.kinds if each.__name__ != "WeightedSum")  # That one is only a base.
