"""Matrix multiplication for NVIDIA GPUs. `tilebed.testing` checks anyone's."""

from tilebed import _installation, _native
from tilebed._simulator import simulate as simulate
from tilebed.errors import DeviceError as DeviceError
from tilebed.errors import Error as Error
from tilebed.errors import UnsupportedError as UnsupportedError
from tilebed.ops.conv import conv as conv
from tilebed.ops.conv import conv_data_gradient as conv_data_gradient
from tilebed.ops.conv import conv_weight_gradient as conv_weight_gradient
from tilebed.ops.fused_linear import PackedWeight as PackedWeight
from tilebed.ops.fused_linear import fused_linear as fused_linear
from tilebed.ops.fused_linear import pack_weight as pack_weight
from tilebed.ops.fused_linear import swiglu as swiglu
from tilebed.ops.grouped_mm import grouped_mm as grouped_mm
from tilebed.ops.matmul import linear as linear
from tilebed.ops.matmul import matmul as matmul
from tilebed.ops.sparse import SparseWeight as SparseWeight
from tilebed.ops.sparse import compress as compress
from tilebed.ops.sparse import sparse_linear as sparse_linear

__version__ = _native.version
_installation.locate_nvrtc()
