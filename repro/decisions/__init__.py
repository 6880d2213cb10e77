"""Let a model take a pass's decisions, and keep them: for replay, and for training."""

from repro.decisions.advisor import Advisor
from repro.decisions.onnx_model import OnnxModel
from repro.decisions.policy import LogReplay, PolicyFactory, model_option
from repro.decisions.process import PolicyProcess
from repro.decisions.tensors import TensorSpec
from repro.decisions.training_log import log_reward, logging_to, read_log

__all__ = [
    "Advisor",
    "LogReplay",
    "OnnxModel",
    "PolicyFactory",
    "PolicyProcess",
    "TensorSpec",
    "log_reward",
    "logging_to",
    "model_option",
    "read_log",
]
