"""A CPU's linear layers through oneDNN, with weights laid out once for its kernels.

torch's own product lays the weights out again in every call, and in fp32 it leaves AVX-512 unused on AMD's processors.
These are the operators that torch's compiler emits, without the minutes of compiling.
"""

import torch
from torch import Tensor, nn

TYPICAL_ROWS = 256  # It only chooses the layout, which serves any number of rows.


class _PrepackedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        # This waits for the first call, since a model that never calls a layer may read its weights as they are.
        if not (weight := self.weight).is_mkldnn:
            prepacked = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), TYPICAL_ROWS)
            self.weight = nn.Parameter(prepacked, requires_grad=False)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def prepack_linear_layers(model: nn.Module) -> None:
    """Afterwards the model can only run: it cannot be trained, moved or saved. Other hardware is left alone."""
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"):
        dtypes = (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype in dtypes:
                layer.__class__ = _PrepackedLinear
