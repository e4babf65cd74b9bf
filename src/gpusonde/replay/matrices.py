"""Each device has its own shapes of cooperative matrix."""

from collections.abc import Iterator

from gpusonde.client import vk
from gpusonde.client.features import Offer
from gpusonde.client.instance import Instance
from gpusonde.spirv.analysis.demands import Demands
from gpusonde.spirv.ir.spec import Op

# By VkComponentTypeKHR.
_COMPONENTS = (
    *((Op.TypeFloat, width) for width in (16, 32, 64)),
    *((Op.TypeInt, width) for _sign in range(2) for width in (8, 16, 32, 64)),
)


def unsupported_matrices(shader: Demands, instance: Instance, offer: Offer) -> Iterator[str]:
    module = shader.module
    declared = module.all(Op.TypeCooperativeMatrixKHR)
    # With the second extension a device may take any multiples of its shapes.
    if not declared or "VK_NV_cooperative_matrix2" in offer.facts.extensions:
        return
    listing = vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR.of(instance.handle)
    offered = set()
    for each in listing.enumerate(offer.physical):
        m, n, k = each.MSize, each.NSize, each.KSize
        uses = (
            (0, m, k, each.AType),
            (1, k, n, each.BType),
            (2, m, n, each.CType),
            (2, m, n, each.ResultType),
        )
        offered |= {(*own, _COMPONENTS[kind]) for *own, kind in uses if kind < len(_COMPONENTS)}
    for matrix in declared:
        component, _scope, *constants = matrix.inputs
        rows, columns, use = map(shader.integer, constants)
        scalar = module.types[component]
        has_encoding = scalar.opcode == Op.TypeFloat and scalar.operands[2:]
        if not has_encoding and (use, rows, columns, (scalar.opcode, scalar.width)) not in offered:
            yield f"cooperative matrices of {rows}x{columns} with {scalar.width}-bit components"
