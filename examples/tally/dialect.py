from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, result_def


@irdl_op_definition
class ScaleOp(IRDLOperation):
    """Multiplies by a factor that is known at compile time."""

    name = "tally.scale"

    value = operand_def(i32)
    factor = prop_def(IntegerAttr)
    result = result_def(i32)

    assembly_format = "$value `by` $factor attr-dict"


Tally = Dialect("tally", [ScaleOp])
