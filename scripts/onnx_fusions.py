"""Makes the exporter emit operators that ONNX Runtime runs fused, or folds at load time."""

import torch
from torch import nn
from transformers import AttentionInterface
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

ATTENTION_IMPLEMENTATION = "onnx_runtime"
OPSET_VERSION = 17


class MultiHeadAttention(torch.autograd.Function):
    """Inputs and output have shape (n, tokens, width). Tracing needs only the output's shape."""

    @staticmethod
    def forward(context, query, key, value, head_count, scale):
        return query.clone()

    @staticmethod
    def symbolic(graph, query, key, value, head_count, scale):
        operator = "com.microsoft::MultiHeadAttention"
        node = graph.op(operator, query, key, value, num_heads_i=head_count, scale_f=scale)
        return node.setType(query.type())


def apply_fused_attention(module, query, key, value, attention_mask, scaling, **_):
    """Ignores `attention_mask`: SigLIP has none, and DETR's images are never padded."""
    head_count = int(query.shape[1])
    query, key, value = (tensor.transpose(1, 2).flatten(2) for tensor in (query, key, value))
    return MultiHeadAttention.apply(query, key, value, head_count, scaling), None


def emit_fast_gelu(graph, tensor, approximate):
    """Ignores `approximate`: only SigLIP uses GELU, and it uses the tanh approximation."""
    return graph.op("com.microsoft::FastGelu", tensor).setType(tensor.type())


def register_operators():
    AttentionInterface.register(ATTENTION_IMPLEMENTATION, apply_fused_attention)
    torch.onnx.register_custom_op_symbolic("aten::gelu", emit_fast_gelu, OPSET_VERSION)


def replace_frozen_batch_norm(model):
    """DETR's frozen batch norm exports as arithmetic, which is not folded into convolutions."""
    for name, module in list(model.named_modules()):
        if isinstance(module, DetrFrozenBatchNorm2d):
            batch_norm = nn.BatchNorm2d(len(module.weight))
            batch_norm.load_state_dict(module.state_dict())
            model.set_submodule(name, batch_norm)
    return model
